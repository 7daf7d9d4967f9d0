// One customer withdraws consent and another gives it. A third arrives with a date that cannot be read, so
// `refresh` exits with 5 and `status` names the document.
[
  { update: 'customers', updates: [{ q: { _id: 2 }, u: { $set: { consent: false } } }, { q: { _id: 3 }, u: { $set: { consent: true } } }] },
  { insert: 'customers', documents: [{ _id: 4, email: 'four@example.com', joined: 'last spring', consent: true }] },
].forEach((command) => db.runCommand(command));
