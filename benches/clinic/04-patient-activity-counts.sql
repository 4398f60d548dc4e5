SELECT "patients"."id", "patients"."last_name",
       COUNT(DISTINCT "appointments"."id") AS "visit_count",
       COUNT(DISTINCT "prescriptions"."id") AS "prescription_count",
       MAX("invoices"."issued_on") AS "last_billed_on"
FROM "patients"
LEFT OUTER JOIN "appointments" ON ("patients"."id" = "appointments"."patient_id")
LEFT OUTER JOIN "prescriptions" ON ("patients"."id" = "prescriptions"."patient_id")
LEFT OUTER JOIN "invoices" ON ("patients"."id" = "invoices"."patient_id")
WHERE ("patients"."home_clinic_id" = 7 AND "patients"."archived_at" IS NULL)
GROUP BY "patients"."id"
ORDER BY 3 DESC, "patients"."id" ASC
LIMIT 50;
