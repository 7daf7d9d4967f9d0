// The TTL is twenty years only so that these fixed dates last. A real one might be a week.
[
  { create: 'readings', timeseries: { timeField: 'at', metaField: 'sensor' }, expireAfterSeconds: 20 * 365 * 24 * 60 * 60 },
  { createIndexes: 'readings', indexes: [{ key: { sensor: 1, at: 1 }, name: 'sensor_1_at_1' }] },
  { insert: 'readings', documents: [
    { sensor: 'roof', at: ISODate('2024-03-01T09:10:00Z'), celsius: 4 },
    { sensor: 'roof', at: ISODate('2024-03-01T09:40:00Z'), celsius: 7 },
    { sensor: 'cellar', at: ISODate('2024-03-01T09:20:00Z'), celsius: 11 },
  ] },
].forEach((command) => db.runCommand(command));
