# MLPerf Llama 3.1 8B, the benchmark's debugging size, in two parts
model: llama31-8b
gpu: h100
gpus: 16
cp: 2
global_batch: 1152
mlperf: true
learning_rate: 3.0e-4
min_learning_rate: 3.0e-5
warmup_steps: 2000
data: [50, /preproc_data/c4-train.en_6_text_document, 50, /preproc_data/c4-train.en_7_text_document]
validation_data: [/preproc_data/c4-validation-91205-samples.en_text_document]
index_dir: /npy_index
tokenizer: /tokenizer
checkpoint_dir: /continual
steps: 80
steps_per_job: 40
chain: 4  # for the default time limit of 30 minutes; 2 are enough with an hour
