// One order is paid, and the only order of the south is deleted.
[
  { update: 'orders', updates: [{ q: { _id: 4 }, u: { $set: { status: 'paid' } } }] },
  { delete: 'orders', deletes: [{ q: { _id: 3 }, limit: 1 }] },
].forEach((command) => db.runCommand(command));
