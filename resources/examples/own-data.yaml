# Qwen3 30B-A3B on Megatron-Bridge: continued pre-training on your own raw text
model: qwen3-30b-a3b
target: bridge
gpu: h100
gpus: 64
pp: 2
vp: 2
ep: 8
global_batch: 1024
token_budget: 20B
initial_checkpoint: hf://Qwen/Qwen3-30B-A3B
data: [0.7, /data/web, 0.3, /data/code.jsonl.gz]
learning_rate: 3e-5
lr_schedule: wsd
checkpoint_dir: /data/checkpoints/qwen3
