# Llama 3 70B: FSDP, offload, user buffers and SHARP, with profiles and logs
model: llama3-70b
gpu: gb200
gpus: 64
precision: fp8-cs
global_batch: 128
fsdp: true
fsdp_double_buffer: true
offload_layers: 40
user_buffers: true
sharp: true
grad_reduce_in_fp32: false
steps: 20
nsys: true
memory_profile: true
tensorboard: true
wandb_project: meshplan
