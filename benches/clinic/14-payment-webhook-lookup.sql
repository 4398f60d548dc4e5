select y1_0.id, y1_0.amount, y1_0.received_at, i1_0.number, i1_0.patient_id
from payments y1_0
join invoices i1_0 on i1_0.id = y1_0.invoice_id
where cast(y1_0.processor_ref as varchar) in ('249b8ef0-1c49-6be9-df49-d09bb891b893', '85798482-ceda-90f0-4445-07ba90cfcaa8', 'c8015cf1-a602-6760-fcf1-5dd13ef4261d', '463e2e1a-77cd-6f3f-9d3e-58634492246c')
order by y1_0.id;
