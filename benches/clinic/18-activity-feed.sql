SELECT feed.kind, feed.id, feed.patient_id, feed.happened_at
FROM (SELECT 'visit' AS kind, a.id, a.patient_id, a.starts_at AS happened_at
      FROM appointments a WHERE a.status = 'completed'
      UNION
      SELECT 'payment', y.id, i.patient_id, y.received_at
      FROM payments y JOIN invoices i ON i.id = y.invoice_id) feed
ORDER BY feed.happened_at DESC, feed.kind, feed.id
LIMIT 30;
