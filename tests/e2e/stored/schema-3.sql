BEGIN TRANSACTION;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, ended INTEGER NOT NULL DEFAULT 0, spec TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT '', checked_model TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,1,'{"kernels":[{"path":"matmul_relu_4x8.hone","text":"input X1: f32[4, 8]\nweight W1: f32[8, 8]\nlet T1[i0 < 4, i1 < 8] = sum(k0 < 8) (X1[i0, k0] * W1[k0, i1])\noutput Y[i0 < 4, i1 < 8] = maximum(T1[i0, i1], f32(0))\n","sizes":{},"weight":1}],"target":"cpu","threads":0,"cold_cache":false,"seconds":0.0,"trials":2,"seed":1759410590,"strategy":"evolutionary","cost_model":"xgboost","priority":0,"builder":"","runner":"","estimated":false,"cold_weights":false,"task_scheduler":"gradient","model":{"path":"/models/net.onnx","sizes":{},"weight_bytes":256,"plain_arithmetic":false,"inputs":"","expect":"","digest":"aaea7a14b5499f54"}}','{"job":1,"state":"finished","stop_reason":"trials","error":null,"waiting":null,"priority":0,"processor":"znver4 (x86-64-v4) on AMD EPYC/25/17","cores":2,"threads":2,"seconds":1.7996807320000698,"time_budget":null,"trial_budget":2,"spent":{"build":0.023696533,"run":0.646556065,"search":0.07885065},"peak_flops":160162056334.12717,"runner":null,"estimated":false,"warnings":[],"tasks":[{"name":"matmul_relu_4x8","flop":544,"weight":1,"tuning_seconds":0.7491032479999999,"trials":2,"failed":{"build":0,"crash":0,"timeout":0,"wrong":0},"cut":0,"preloaded":0,"rejected":{"registers":3},"baseline_seconds":null,"baseline_estimated":false,"best_seconds":1.126090475202324e-08,"history":[[0.47909096600005796,2.469e-06],[0.579281839000032,1.126090475202324e-08]],"unchecked":0,"sliced":0,"bytes":512,"bandwidth":306651605710.0035,"share":1.0}],"model":{"name":"net","cold_weights":false,"tasks_seconds":1.126090475202324e-08,"seconds":4e-08,"untuned_seconds":1.2378e-05,"difference":5.855915206347812e-08,"check":"passed","digest":"aaea7a14b5499f54"}}','aaea7a14b5499f54');
CREATE TABLE records (
    id INTEGER PRIMARY KEY, job INTEGER REFERENCES jobs,
    workload TEXT NOT NULL, processor TEXT NOT NULL, threads INTEGER NOT NULL, cold_cache INTEGER NOT NULL,
    codegen INTEGER NOT NULL, program TEXT NOT NULL, trace TEXT NOT NULL, outcome TEXT NOT NULL, message TEXT NOT NULL,
    seconds REAL NOT NULL, times TEXT NOT NULL, confirmed_seconds REAL NOT NULL,
    kernel TEXT NOT NULL, family TEXT NOT NULL, flop REAL NOT NULL, node TEXT NOT NULL, device TEXT NOT NULL,
    unix_time INTEGER NOT NULL, checked INTEGER NOT NULL DEFAULT 1, predicted_seconds REAL NOT NULL DEFAULT 0, job_seconds REAL NOT NULL DEFAULT 0, build_seconds REAL NOT NULL DEFAULT 0, run_seconds REAL NOT NULL DEFAULT 0,
    UNIQUE (workload, processor, threads, cold_cache, codegen, program));
INSERT INTO "records" VALUES(1,1,'48fa32c10e1b3f45','znver4 (x86-64-v4) on AMD EPYC/25/17',2,0,4,'6f1043c93d34039d','tile tensor=2 axis=2 sizes=8
vectorize tensor=2 axis=2 lanes=16
tile tensor=2 axis=0 sizes=4
border tensor=2 mode=2
parallel tensor=2 loops=1 jobs=1
tile tensor=3 axis=1 sizes=8
vectorize tensor=3 axis=1 lanes=16
border tensor=3 mode=2
parallel tensor=3 loops=1 jobs=1
','ok','',2.469e-06,'[2.469e-06,2.5070476190476193e-06,2.586190476190476e-06,2.6353333333333334e-06,2.5899999999999998e-06,2.5924285714285715e-06,2.587666666666667e-06,2.6158095238095237e-06,2.595761904761905e-06,2.5767142857142854e-06,2.5614285714285713e-06,2.5113333333333334e-06,2.5962380952380955e-06,2.561904761904762e-06,6.018476190476191e-06,2.5404285714285714e-06]',0.0,'matmul_relu_4x8','f530738d9d622587',544.0,'host','cpu',1798368896,1,0.0,4.79090966000057960627e-01,0.015663977,0.002224002);
INSERT INTO "records" VALUES(2,1,'48fa32c10e1b3f45','znver4 (x86-64-v4) on AMD EPYC/25/17',2,0,4,'d097fd1b3a7e8c36','sample vector_axis tensor=3 slot=0 value=1
sample register_tile tensor=3 slot=0 value=4
sample unroll tensor=3 slot=2 value=8
sample pack tensor=3 slot=0 value=0
sample pack tensor=3 slot=1 value=0
fuse_epilogue tensor=3 producer=2
vectorize tensor=3 axis=1 lanes=16
tile tensor=3 axis=0 sizes=4
tile tensor=3 axis=1 sizes=8
tile tensor=3 axis=2 sizes=8
','ok','',1.12609047520232400676e-08,'[1.6211958241062953e-08,1.639020634431783e-08,1.677226753670473e-08,1.6599808673469386e-08,1.687558175612783e-08,1.6827831715210357e-08,1.753149055283415e-08,1.7023069528997114e-08,1.712753036437247e-08,1.6925339366515838e-08,1.6439787300594306e-08,1.680561834032935e-08,1.6842367808446958e-08,1.662536490431398e-08,1.6676423287230622e-08,1.3863259668508288e-08]',1.12609047520232400676e-08,'matmul_relu_4x8','f530738d9d622587',544.0,'host','cpu',1798368897,1,0.0,0.579281839000032,0.008032556,0.012475412);
CREATE INDEX records_of_job ON records (job);
CREATE INDEX records_by_rank ON records (
  workload, processor, threads, cold_cache, codegen,
  CASE WHEN outcome != 'ok' THEN 2 WHEN confirmed_seconds > 0 THEN 0 ELSE 1 END,
  CASE WHEN confirmed_seconds > 0 THEN confirmed_seconds ELSE seconds END);
CREATE INDEX winners_of_family ON records (family, processor, flop) WHERE confirmed_seconds > 0;
CREATE INDEX checks_of_model ON jobs (checked_model);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
COMMIT;
PRAGMA user_version = 3;
