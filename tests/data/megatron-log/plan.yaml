# train.log is what this plan's job printed on two CPU ranks, from its table of arguments on.
model: {num_layers: 4, hidden_size: 64, num_attention_heads: 4, num_query_groups: 2, vocab_size: 512, gated_linear_unit: true, num_moe_experts: 4, moe_layer_freq: [0, 1, 1, 1]}
target: megatron
gpu: h100
gpus: 2
pp: 2
vp: 2
seq_len: 64
global_batch: 4
steps: 8
min_learning_rate: 2.9999999999999997e-05
recompute_modules: [mlp, moe]
