# Llama 3 70B: import, pack SQuAD, train LoRA adapters
model: llama3-70b
task: lora
gpu: h100
gpus: 8
precision: fp8-cs
tp: 2
pp: 4
vp: 20
seq_len: 4096
global_batch: 32
tp_comm_overlap: true
grad_reduce_in_fp32: false
lora_targets: [linear_qkv]
