version: 1
transport: openssh
host: login.example.org
user: zoe
port: 2222
jump_host: gate.example.org
job_dir: /scratch/zoe/jobs
account: lab
partition: gpu
time_limit: "04:00:00"
gpu_request: gres
directives: ["--constraint=ib"]
runtime: apptainer
image: /images/nemo.sif
mounts: ["/data:/data:ro"]
env:
  NCCL_DEBUG: WARN
setup: ["module load slurm"]
gpu: h100
max_nodes: 32
max_time: "1-00:00:00"
price_per_gpu_hour: 2.5
