SELECT i.number, p.last_name, i.total - COALESCE(paid.amount, 0) AS balance, paid.last_payment_at
FROM invoices i
JOIN patients p ON p.id = i.patient_id
CROSS JOIN LATERAL (SELECT sum(y.amount) AS amount, max(y.received_at) AS last_payment_at
                    FROM payments y WHERE y.invoice_id = i.id) paid
WHERE i.issued_on BETWEEN '2025-05-05' AND '2025-05-11' AND NOT i.voided AND i.total > COALESCE(paid.amount, 0)
ORDER BY i.number;
