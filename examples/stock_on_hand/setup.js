[
  { createIndexes: 'movements', indexes: [{ key: { updated_at: 1 }, name: 'updated_at' }] },
  { createIndexes: 'deleted_movements', indexes: [{ key: { deleted_at: 1 }, name: 'deleted_at' }] },
  { insert: 'movements', documents: [
    { _id: 1, sku: 'bolt', to: 'depot', quantity: 100, updated_at: ISODate('2024-03-01T08:00:00Z') },
    { _id: 2, sku: 'nut', to: 'depot', quantity: 50, updated_at: ISODate('2024-03-01T09:00:00Z') },
    { _id: 3, sku: 'bolt', from: 'depot', to: 'shop', quantity: 30, updated_at: ISODate('2024-03-01T10:00:00Z') },
    { _id: 4, sku: 'bolt', from: 'shop', quantity: 30, updated_at: ISODate('2024-03-01T11:00:00Z') },
  ] },
].forEach((command) => db.runCommand(command));
