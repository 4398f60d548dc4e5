SELECT y.id, y.received_at, y.amount, sum(y.amount) OVER (ORDER BY y.received_at) AS month_to_date
FROM payments y
WHERE y.received_at >= '2025-04-01 00:00+00' AND y.received_at < '2025-05-01 00:00+00'
ORDER BY y.received_at, y.id;
