// A sale is voided, which is a soft delete. A delivery is deleted outright, and leaves a tombstone.
[
  { update: 'movements', updates: [{ q: { _id: 4 }, u: { $set: { voided: true }, $currentDate: { updated_at: true } } }] },
  { delete: 'movements', deletes: [{ q: { _id: 2 }, limit: 1 }] },
  { insert: 'deleted_movements', documents: [{ movement_id: 2, deleted_at: ISODate('2024-03-02T08:00:00Z') }] },
].forEach((command) => db.runCommand(command));
