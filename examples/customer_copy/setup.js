[
  { insert: 'customers', documents: [
    { _id: 1, email: 'One@example.com', joined: '2021-05-01', consent: true, notes: 'stays on the first cluster' },
    { _id: 2, email: 'two@example.com', joined: '2022-06-01', consent: true },
    { _id: 3, email: 'three@example.com', joined: '2023-07-01', consent: false },
  ] },
].forEach((command) => db.runCommand(command));
