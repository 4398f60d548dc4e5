SELECT y.id, y.amount, y.received_at, i.number, i.patient_id
FROM payments y
JOIN invoices i ON i.id = y.invoice_id
WHERE y.processor_ref IN ('249b8ef0-1c49-6be9-df49-d09bb891b893', '85798482-ceda-90f0-4445-07ba90cfcaa8', 'c8015cf1-a602-6760-fcf1-5dd13ef4261d', '463e2e1a-77cd-6f3f-9d3e-58634492246c')
ORDER BY y.id;
