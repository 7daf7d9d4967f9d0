// The roof's readings go, as the TTL would take them, and a reading arrives for an hour that is long frozen.
// Neither changes a row; `status` counts the late one.
[
  { delete: 'readings', deletes: [{ q: { sensor: 'roof' }, limit: 0 }] },
  { insert: 'readings', documents: [{ sensor: 'cellar', at: ISODate('2024-03-01T09:50:00Z'), celsius: 30 }] },
].forEach((command) => db.runCommand(command));
