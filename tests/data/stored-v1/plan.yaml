version: 1
model:
  base: mixtral-8x7b
  num_layers: 16
task: pretrain
target: bridge
gpu: h100
gpus: 64
precision: fp8-cs
tp: 2
pp: 4
vp: 2
cp: 1
ep: 8
etp: 1
seq_len: 4096
micro_batch: 1
global_batch: 256
steps: 20000
pipeline_layout: auto
recompute_modules: [core_attn, moe_act]
moe_dispatcher: deepep
data: ["0.7", /data/web, "0.3", /data/code]
tokenizer: /data/tokenizer
learning_rate: 0.0003
seeds: ["1", "2"]
checkpoint_dir: /runs/moe
chain: 4
name: "Zoë's run"
release: "26.10"
overrides:
  optimizer.clip_grad: 0.5
