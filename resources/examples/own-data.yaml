# Qwen3 30B-A3B on Megatron-Bridge: your own data, in a chain of four jobs
model: qwen3-30b-a3b
target: bridge
gpu: h100
gpus: 64
pp: 2
vp: 2
ep: 8
global_batch: 1024
steps: 500  # what four jobs of the default 30 minutes hold
data: [0.7, /data/web_text_document, 0.3, /data/code_text_document]
checkpoint_dir: /data/checkpoints/qwen3
chain: 4
