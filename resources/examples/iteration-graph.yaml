# Llama 3 8B: MXFP8, with one CUDA graph for the whole step
model: llama3-8b
gpu: b200
gpus: 8
precision: fp8-mx
micro_batch: 2
global_batch: 128
cuda_graphs: true
cuda_graph_scope: [full_iteration]
grad_reduce_in_fp32: false
