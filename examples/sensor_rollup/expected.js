// hourly after the changes.
[
  { _id: { sensor: 'roof', hour: ISODate('2024-03-01T09:00:00Z') }, mean: 5.5, peak: 7 },
  { _id: { sensor: 'cellar', hour: ISODate('2024-03-01T09:00:00Z') }, mean: 11.0, peak: 11 },
]
