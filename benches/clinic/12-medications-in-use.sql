SELECT DISTINCT "medications".*
FROM "medications"
INNER JOIN "prescriptions" ON "prescriptions"."medication_id" = "medications"."id"
INNER JOIN "patients" ON "patients"."id" = "prescriptions"."patient_id"
WHERE "prescriptions"."issued_on" >= '2023-06-01'
ORDER BY "medications"."name" ASC, "medications"."id" ASC;
