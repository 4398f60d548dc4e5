CREATE TABLE clinics (
    id integer PRIMARY KEY,
    name varchar(100) NOT NULL UNIQUE,
    region varchar(20) NOT NULL,
    opened_on date NOT NULL
);

CREATE TABLE doctors (
    id integer PRIMARY KEY,
    clinic_id integer NOT NULL REFERENCES clinics,
    full_name varchar(120) NOT NULL,
    specialty varchar(40) NOT NULL,
    active boolean NOT NULL DEFAULT true
);
CREATE INDEX doctors_clinic ON doctors (clinic_id);

CREATE TABLE patients (
    id bigint PRIMARY KEY,
    public_id uuid NOT NULL UNIQUE,
    home_clinic_id integer NOT NULL REFERENCES clinics,
    primary_doctor_id integer REFERENCES doctors,
    first_name varchar(60) NOT NULL,
    last_name varchar(60) NOT NULL,
    email varchar(254),
    phone varchar(20),
    birth_date date NOT NULL,
    allergies text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL,
    archived_at timestamptz
);
CREATE INDEX patients_clinic ON patients (home_clinic_id);
CREATE INDEX patients_name ON patients (last_name, first_name);
CREATE INDEX patients_email ON patients (lower(email));
CREATE INDEX patients_phone ON patients (phone) WHERE phone IS NOT NULL;
CREATE INDEX patients_allergies ON patients USING gin (allergies);

CREATE TABLE appointments (
    id bigint PRIMARY KEY,
    patient_id bigint NOT NULL REFERENCES patients,
    doctor_id integer NOT NULL REFERENCES doctors,
    clinic_id integer NOT NULL REFERENCES clinics,
    referred_by_id integer REFERENCES doctors,
    status varchar(16) NOT NULL CHECK (status IN ('booked', 'completed', 'cancelled', 'no_show')),
    starts_at timestamptz NOT NULL,
    duration_minutes smallint NOT NULL,
    notes text
);
CREATE INDEX appointments_patient ON appointments (patient_id, starts_at);
CREATE INDEX appointments_doctor ON appointments (doctor_id, starts_at);
CREATE INDEX appointments_start ON appointments (starts_at, id);
CREATE INDEX appointments_booked ON appointments (clinic_id, starts_at) WHERE status = 'booked';

CREATE TABLE medications (
    id integer PRIMARY KEY,
    code varchar(12) NOT NULL UNIQUE,
    name text NOT NULL,
    controlled boolean NOT NULL,
    unit_price numeric(8, 2) NOT NULL
);

CREATE TABLE prescriptions (
    id bigint PRIMARY KEY,
    patient_id bigint NOT NULL REFERENCES patients,
    appointment_id bigint REFERENCES appointments,
    prescriber_id integer NOT NULL REFERENCES doctors,
    medication_id integer NOT NULL REFERENCES medications,
    quantity integer NOT NULL CHECK (quantity > 0),
    issued_on date NOT NULL,
    ends_on date
);
CREATE INDEX prescriptions_patient ON prescriptions (patient_id);
CREATE INDEX prescriptions_appointment ON prescriptions (appointment_id);
CREATE INDEX prescriptions_medication ON prescriptions (medication_id, issued_on);

CREATE TABLE lab_results (
    id bigint PRIMARY KEY,
    patient_id bigint NOT NULL REFERENCES patients,
    ordered_by_id integer NOT NULL REFERENCES doctors,
    test_code varchar(12) NOT NULL,
    value numeric(10, 3),
    abnormal boolean NOT NULL,
    collected_at timestamp NOT NULL,
    reviewed_at timestamp
);
CREATE INDEX lab_results_patient ON lab_results (patient_id, test_code, collected_at DESC);
CREATE INDEX lab_results_test ON lab_results (test_code, collected_at);
CREATE INDEX lab_results_collected ON lab_results (collected_at);
CREATE INDEX lab_results_unreviewed ON lab_results (ordered_by_id) WHERE reviewed_at IS NULL;

CREATE TABLE invoices (
    id bigint PRIMARY KEY,
    number varchar(20) NOT NULL UNIQUE,
    patient_id bigint NOT NULL REFERENCES patients,
    appointment_id bigint UNIQUE REFERENCES appointments,
    total numeric(10, 2) NOT NULL,
    issued_on date NOT NULL,
    voided boolean NOT NULL DEFAULT false
);
CREATE INDEX invoices_patient ON invoices (patient_id);
CREATE INDEX invoices_issued ON invoices (issued_on);

CREATE TABLE payments (
    id bigint PRIMARY KEY,
    invoice_id bigint NOT NULL REFERENCES invoices,
    method varchar(16) NOT NULL,
    amount numeric(10, 2) NOT NULL,
    processor_ref uuid UNIQUE,
    received_at timestamptz NOT NULL
);
CREATE INDEX payments_invoice ON payments (invoice_id);
CREATE INDEX payments_received ON payments (received_at);

CREATE TABLE audit_events (
    id bigint PRIMARY KEY,
    doctor_id integer REFERENCES doctors,
    patient_id bigint REFERENCES patients,
    action varchar(32) NOT NULL,
    details jsonb NOT NULL,
    occurred_at timestamptz NOT NULL
);
CREATE INDEX audit_events_patient ON audit_events (patient_id, occurred_at);
CREATE INDEX audit_events_occurred ON audit_events (occurred_at);
CREATE INDEX audit_events_details ON audit_events USING gin (details jsonb_path_ops);
