# MLPerf Llama 3.1 405B: two seeds, each in three parts, from given weights
model: {base: llama31-405b, vocab_size: 32000}  # the benchmark's tokenizer and weights have this vocabulary
gpu: h100
gpus: 2304
tp: 8
pp: 8
vp: 8
cp: 4
embedding_in_split: true
loss_in_split: true
global_batch: 1152
tp_comm_overlap: true
mlperf: true
data: [50, /preproc_data/c4-train.en_6_text_document, 50, /preproc_data/c4-train.en_7_text_document]
validation_data: [/preproc_data/c4-validation-91205-samples.en_text_document]
index_dir: /npy_index
tokenizer: /tokenizer
initial_checkpoint: /checkpoint
initial_weights_only: true
checkpoint_dir: /continual
seeds: [1234, 4321]
steps: 1200
steps_per_job: 400
chain: 21  # for the default time limit of 30 minutes; 3 are enough with 4 hours
step_time_limit: 1600
retries: 1
tag: reference
