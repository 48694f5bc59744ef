# Llama 4 Scout: vision-language pre-training
model: vlm-llama4-e16
gpu: h100
gpus: 256
tp: 4
ep: 16
etp: 4
global_batch: 1024
tp_comm_overlap: true
precision_aware_optimizer: true
grad_reduce_in_fp32: false
moe_routing: token-drop
tokenizer: model
