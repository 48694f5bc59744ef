# Each rule is silent on `plan`, and fires after `change`, or under `profile`. A plan is Llama 3 8B on H100s unless it
# says otherwise.
a2a-heads-by-cp: {plan: {tp: 8, cp: 2, gpus: 16}, change: {cp_comm_type: a2a}}
benchmark-shortcut: {plan: {data: /d/text}, change: {grad_reduce_in_fp32: false}}
budget-and-steps: {plan: {data: /d/text, token_budget: 100B}, change: {steps: 100}}
epochs-and-mlperf: {plan: {data: /d/text, mlperf: true}, change: {epochs: 2}}
export-impossible: {plan: {data: /d/text}, change: {export: hf}}
export-needs-lora: {plan: {data: /d/text, target: bridge}, change: {export: adapter}}
key-and-override: {plan: {overrides: {optim.config.clip_grad: 0.5}}, change: {clip_grad: 2}}
muon-needs-target: {plan: {}, change: {optimizer: muon}}
no-export: {plan: {data: /d/text, target: bridge}, change: {fsdp: true}}
schedule-needs-target: {plan: {}, change: {lr_schedule: wsd}}
wsd-steps: {plan: {target: bridge, lr_schedule: wsd}, change: {wsd_decay_steps: 95}}
cluster-gpus-per-node: {plan: {gpus: 8}, profile: {gpus_per_node: 4}}
cluster-path: {plan: {}, profile: {job_dir: /scratch/$USER}}
cluster-gpu: {plan: {}, profile: {gpu: a100}}
cluster-time: {plan: {data: /d/text}, profile: {time_limit: 4m}}
cuda-graph-scope: {plan: {cuda_graphs: true}, change: {cuda_graph_scope: [attn]}}
data-for-task: {plan: {}, change: {data: squad}}
deferral-needs-fusion: {plan: {pp: 2, wgrad_deferral_limit: 4}, change: {gradient_accumulation_fusion: false}}
dispatcher-needs-ep: {plan: {model: mixtral-8x7b, moe_dispatcher: deepep, ep: 2}, change: {ep: 1}}
dispatcher-needs-gpu: {plan: {model: qwen3-30b-a3b, target: bridge, moe_dispatcher: deepep, ep: 4}, change: {gpu: gb200}}
dispatcher-needs-target: {plan: {model: mixtral-8x7b, ep: 8}, change: {moe_dispatcher: hybridep}}
double-buffer-needs-fsdp: {plan: {fsdp: true, fsdp_double_buffer: true}, change: {fsdp: false}}
empty-chunks: {plan: {pp: 8, vp: 4, pipeline_layout: auto, global_batch: 64}, change: {vp: 5}}
fp8-input-needs-swiglu: {plan: {fp8_activation_input: true}, change: {model: gpt3-175b}}
fsdp-with-muon: {plan: {model: kimi-k2, target: bridge, gpus: 64, ep: 64}, change: {fsdp: true}}
fsdp-with-mapping: {plan: {target: bridge, fsdp: true}, change: {use_tp_pp_dp_mapping: true}}
hybrid-even-split: {plan: {model: nemotronh-8b, pp: 2, global_batch: 64}, change: {vp: 2}}
hybrid-ignores-offload: {plan: {offload_layers: 2}, change: {model: nemotronh-8b}}
hybrid-ignores-recompute: {plan: {model: nemotronh-8b, target: bridge, recompute_layers: 2}, change: {target: nemo2}}
learning-rates: {plan: {learning_rate: 0.001}, change: {min_learning_rate: 0.01}}
lora-overlap-untested: {plan: {task: lora, tp: 2, tp_comm_overlap: true, precision: fp8-cs}, change: {precision: bf16}}
mamba-by-cp: {plan: {model: nemotronh-8b, gpus: 6, cp: 2, seq_len: 6144}, change: {cp: 3}}
mamba-by-tp: {plan: {model: nemotronh-8b, gpus: 16, tp: 8}, change: {tp: 16}}
mamba-heads-by-groups: {plan: {model: nemotronh-8b}, change: {model: {base: nemotronh-8b, mamba_num_groups: 3}}}
mlperf-needs-nemo: {plan: {mlperf: true, data: /d/text}, change: {target: bridge}}
moe-needs-sequence-parallel: {plan: {model: mixtral-8x7b, tp: 2}, change: {sequence_parallel: false}}
moments-need-precision-aware: {plan: {}, change: {adam_moments: bf16}}
mtp-needs-layer: {plan: {model: deepseek-v3, pp: 2, pipeline_layout: Et*60|tmL}, change: {pipeline_layout: Et*61|mL}}
no-temperature-tuning: {plan: {model: llama4-e16, data: /d/text, seq_len: 8192}, change: {seq_len: 16384}}
packing-needs-micro-batch-1: {plan: {task: sft, packed_sequences: true}, change: {micro_batch: 2}}
precision-aware-needs-distributed: {plan: {precision_aware_optimizer: true}, change: {distributed_optimizer: false}}
profile-steps: {plan: {nsys: true, profile_start_step: 5, profile_end_step: 6}, change: {profile_end_step: 4}}
quantized-rows: {plan: {seq_len: 1028}, change: {precision: fp8-cs}}
quantized-weights-need-distributed: {plan: {data: /d/text, distributed_optimizer: false}, change: {precision: fp8-cs}}
quantized-widths: {plan: {model: {base: llama3-8b, ffn_hidden_size: 1000}}, change: {precision: fp8-cs}}
recompute-with-delayed-scaling: {plan: {precision: fp8-cs, recompute_modules: [layernorm]}, change: {precision: fp8-ds}}
router-differs:
  plan: {model: deepseek-v3, target: bridge, task: lora}
  change: {model: {base: deepseek-v3, moe_router_group_topk: 2, hf_id: /weights/own}}
start-step: {plan: {data: /d/text, steps: 10, start_step: 9}, change: {start_step: 10}}
target-loss-needs-validation: {plan: {data: /d/text, target_loss: 3}, change: {eval_batches: 0}}
token-drop-needs-alltoall: {plan: {model: mixtral-8x7b, ep: 8, moe_routing: token-drop}, change: {moe_dispatcher: deepep}}
tokenizer-needed: {plan: {task: sft}, change: {tokenizer: none}}
too-many-chunks: {plan: {pp: 8, vp: 4}, change: {pp: 512, vp: 64, gpus: 512}}
topk-above-experts: {plan: {model: mixtral-8x7b}, change: {model: {base: mixtral-8x7b, moe_router_topk: 9}}}
vision-by-tp: {plan: {model: qwen25vl-7b, task: sft, tp: 4}, change: {tp: 7, gpus: 7}}
vocab-by-tp: {plan: {model: {base: llama3-8b, vocab_size: 128257, fixed_vocab: true}}, change: {tp: 2}}
warmup-steps: {plan: {steps: 10, warmup_steps: 9}, change: {warmup_steps: 10}}
window-with-ring: {plan: {model: {base: llama3-8b, window_size: [127, 0]}, cp: 2, cp_comm_type: a2a}, change: {cp_comm_type: p2p}}
default-learning-rate:
  plan: {target: megatron, data: /data/text, learning_rate: 0.001}
  change: {learning_rate: null}
