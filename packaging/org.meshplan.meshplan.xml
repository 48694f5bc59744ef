<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-meshplan+yaml">
    <comment>meshplan training plan</comment>
    <sub-class-of type="application/x-yaml"/>
    <icon name="meshplan"/>
    <glob pattern="*.meshplan"/>
    <glob pattern="*.plan.yaml" weight="60"/>
    <glob pattern="plan.yaml" weight="60"/>
  </mime-type>
</mime-info>
