<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.meshplan.meshplan</id>
  <name>meshplan</name>
  <summary>Plan large-model training jobs and submit them to Slurm</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Pick a model, GPUs and parallel sizes, and see at once whether the job will start, whether it fits and how fast it
      runs. meshplan finds the best layout, writes the Megatron or NeMo job, submits it over SSH and follows it.
    </p>
  </description>
  <launchable type="desktop-id">org.meshplan.meshplan.desktop</launchable>
  <provides>
    <binary>meshplan</binary>
    <mediatype>application/x-meshplan+yaml</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.1.0" date="2027-01-02"/>
  </releases>
</component>
