<?xml version="1.0"?>
<!-- Größe: a job that keeps its spool -->
<trace enabled="yes" home="@prefix@" initial-mode="detail" type="paraver">
  <mpi enabled="yes"><counters enabled="yes"/></mpi>
  <callers enabled="yes"><mpi enabled="yes">1-2</mpi></callers>
  <counters enabled="yes">
    <cpu enabled="yes" starting-set-distribution="cyclic">
      <set enabled="yes" domain="user" changeat-time="5min">PAPI_TOT_INS, PAPI_L1_DCM</set>
      <set enabled="yes" domain="all" changeat-time="0" changeat-globalops="4">PAPI_TOT_CYC</set>
    </cpu>
  </counters>
  <storage enabled="no"><trace-prefix enabled="yes">unused</trace-prefix></storage>
  <buffer enabled="yes"><size enabled="yes">250000</size><circular enabled="no"/></buffer>
  <bursts enabled="yes"><threshold enabled="yes">0.5s</threshold></bursts>
  <merge enabled="yes" synchronization="task" keep-mpits="yes"/>
</trace>
