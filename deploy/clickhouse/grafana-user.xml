<!-- Grafana can read the view of the rollups, and no trace or record. -->
<clickhouse>
  <profiles>
    <grafana>
      <!-- 2 rather than 1, since its plugin sets a time limit on every query. -->
      <readonly>2</readonly>
    </grafana>
  </profiles>
  <users>
    <grafana>
      <password from_env="GRAFANA_CLICKHOUSE_PASSWORD"/>
      <profile>grafana</profile>
      <networks><ip>::/0</ip></networks>
      <grants>
        <query>GRANT SELECT ON evalog.rollup_cells</query>
      </grants>
    </grafana>
  </users>
</clickhouse>
