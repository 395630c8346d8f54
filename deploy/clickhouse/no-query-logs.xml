<!-- Statements may quote records, and an erasure does not reach ClickHouse's own logs. -->
<clickhouse>
  <logger><level>warning</level></logger>
  <query_log remove="remove"/>
  <query_thread_log remove="remove"/>
  <text_log remove="remove"/>
</clickhouse>
