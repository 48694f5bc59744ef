"""LoRA for an interleaved pipeline, where NeMo's own would write checkpoints without any adapter in them."""

from typing import Any

from nemo.collections.llm.peft import LoRA


class InterleavedLora(LoRA):
    """NeMo picks adapters by their keys, but here each key names a whole chunk, such as model_0."""

    def __call__(self, model: Any) -> Any:
        model = super().__call__(model)
        whole_state = model.sharded_state_dict

        def adapter_state(*arguments: Any, **keywords: Any) -> dict[str, Any]:
            return {
                chunk: {key: tensor for key, tensor in state.items() if ".adapter." in key}
                for chunk, state in whole_state(*arguments, **keywords).items()
            }

        model.sharded_state_dict = adapter_state
        return model

    def adapter_key_filter(self, key: Any) -> bool:
        return True
