[
  { insert: 'orders', documents: [
    { _id: 1, status: 'paid', region: 'north', amount: Decimal128('19.90'), ordered_at: ISODate('2024-03-01T09:00:00Z') },
    { _id: 2, status: 'paid', region: 'north', amount: Decimal128('5.10'), ordered_at: ISODate('2024-03-01T23:30:00Z') },
    { _id: 3, status: 'paid', region: 'south', amount: Decimal128('42.00'), ordered_at: ISODate('2024-03-01T12:00:00Z') },
    { _id: 4, status: 'open', region: 'north', amount: Decimal128('8.00'), ordered_at: ISODate('2024-03-01T15:00:00Z') },
  ] },
].forEach((command) => db.runCommand(command));
