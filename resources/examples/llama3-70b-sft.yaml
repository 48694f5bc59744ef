# Llama 3 70B: import, pack SQuAD, fine-tune every weight
model: llama3-70b
task: sft
gpu: h100
gpus: 32
precision: fp8-cs
tp: 4
pp: 4
vp: 5
seq_len: 4096
global_batch: 32
tp_comm_overlap: true
grad_reduce_in_fp32: false
