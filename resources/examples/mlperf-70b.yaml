# MLPerf Llama 3.1 70B, the benchmark's debugging size
model: llama31-70b
gpu: h100
gpus: 128
tp: 4
pp: 4
vp: 5
cp: 2
global_batch: 1152
tp_comm_overlap: true
mlperf: true
learning_rate: 1.5e-4
min_learning_rate: 1.5e-5
warmup_steps: 2000
data: [50, /preproc_data/c4-train.en_6_text_document, 50, /preproc_data/c4-train.en_7_text_document]
validation_data: [/preproc_data/c4-validation-91205-samples.en_text_document]
index_dir: /npy_index
tokenizer: /tokenizer
checkpoint_dir: /continual
steps: 400
chain: 20  # for the default time limit of 30 minutes; 1 is enough with 9 hours
