WITH paid AS (
    SELECT invoice_id, sum(amount) AS amount, max(received_at) AS last_payment_at
    FROM payments
    GROUP BY invoice_id
)
SELECT i.number, p.last_name, i.total - COALESCE(paid.amount, 0) AS balance, paid.last_payment_at
FROM invoices i
JOIN patients p ON p.id = i.patient_id
LEFT JOIN paid ON paid.invoice_id = i.id
WHERE i.issued_on BETWEEN '2025-05-05' AND '2025-05-11' AND NOT i.voided AND i.total > COALESCE(paid.amount, 0)
ORDER BY i.number;
