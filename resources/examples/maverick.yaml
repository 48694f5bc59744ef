# Llama 4 Maverick: pre-training (set the tokenizer to "model" for Hugging Face's)
model: llama4-e128
gpu: h100
gpus: 512
tp: 4
ep: 128
etp: 4
global_batch: 1024
cuda_graphs: true
tp_comm_overlap: true
precision_aware_optimizer: true
grad_reduce_in_fp32: false
moe_routing: token-drop
