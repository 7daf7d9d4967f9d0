// customers on the second cluster after the changes.
[
  { _id: 1, email: 'one@example.com', since: ISODate('2021-05-01') },
  { _id: 3, email: 'three@example.com', since: ISODate('2023-07-01') },
]
