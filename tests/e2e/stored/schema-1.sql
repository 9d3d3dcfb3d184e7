BEGIN TRANSACTION;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, ended INTEGER NOT NULL DEFAULT 0, spec TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,1,'{"kernels":[{"path":"m.hone","text":"input X: f32[19, 21]\ninput Y: f32[21, 33]\noutput Z[i < 19, j < 33] = sum(k < 21) X[i, k] * Y[k, j]\n","sizes":{}}],"target":"cpu","threads":0,"cold_cache":false,"seconds":0.0,"trials":3,"seed":1891843661,"strategy":"evolutionary","cost_model":"xgboost"}','{"job":1,"state":"finished","stop_reason":"trials","error":null,"seconds":0.520921043,"time_budget":null,"trial_budget":3,"spent":{"build":0.062179665999999995,"run":0.321256754,"search":0.12242496400000001},"tasks":[{"name":"m","flop":26334,"weight":1,"trials":3,"failed":{"build":0,"crash":0,"timeout":0,"wrong":0},"cut":0,"preloaded":0,"rejected":{"code-size":15,"registers":49},"baseline_seconds":2.0224333333333332e-05,"baseline_estimated":false,"best_seconds":7.483088235294117e-07,"history":[[0.092645352,2.3777619047619047e-06],[0.263724506,7.483088235294117e-07]]}]}');
CREATE TABLE records (
    id INTEGER PRIMARY KEY, job INTEGER REFERENCES jobs,
    workload TEXT NOT NULL, processor TEXT NOT NULL, threads INTEGER NOT NULL, cold_cache INTEGER NOT NULL,
    codegen INTEGER NOT NULL, program TEXT NOT NULL, trace TEXT NOT NULL, outcome TEXT NOT NULL, message TEXT NOT NULL,
    seconds REAL NOT NULL, times TEXT NOT NULL, confirmed_seconds REAL NOT NULL,
    kernel TEXT NOT NULL, family TEXT NOT NULL, flop REAL NOT NULL, node TEXT NOT NULL, device TEXT NOT NULL,
    unix_time INTEGER NOT NULL,
    UNIQUE (workload, processor, threads, cold_cache, codegen, program));
INSERT INTO "records" VALUES(1,1,'b35ec32000e93794','znver3 (x86-64-v3) on AMD EPYC/25/1',2,0,1,'125ee4e24f90be8d','tile tensor=2 axis=1 sizes=16
vectorize tensor=2 axis=1 lanes=8
tile tensor=2 axis=0 sizes=4
border tensor=2 mode=2
parallel tensor=2 loops=2 jobs=1
','ok','',2.37776190476190465647e-06,'[2.4786666666666667e-06,2.4574761904761905e-06,2.3963809523809526e-06,2.4502857142857145e-06,2.4345714285714284e-06,2.426904761904762e-06,2.4536190476190475e-06,2.435952380952381e-06,2.3777619047619047e-06,2.441818181818182e-06,2.4677727272727274e-06,2.469181818181818e-06,3.791181818181818e-06,2.4445454545454545e-06,2.4664545454545456e-06,2.4482272727272726e-06]',0.0,'m','e0d53e0b85b6ddd6',26334.0,'node-1','cpu',1798237420);
INSERT INTO "records" VALUES(2,1,'b35ec32000e93794','znver3 (x86-64-v3) on AMD EPYC/25/1',2,0,1,'25ce57e3ff840e68','sample vector_axis tensor=2 slot=0 value=1
sample register_tile tensor=2 slot=0 value=4
sample register_tile tensor=2 slot=1 value=24
sample unroll tensor=2 slot=2 value=1
sample cache_tile tensor=2 slot=0 value=0
sample cache_tile tensor=2 slot=4 value=0
sample order tensor=2 slot=0 value=702208
sample order tensor=2 slot=3 value=700000
sample order tensor=2 slot=1002 value=800000
sample parallel tensor=2 slot=0 value=0
sample pack tensor=2 slot=0 value=0
sample pack tensor=2 slot=1 value=0
vectorize tensor=2 axis=1 lanes=8
tile tensor=2 axis=0 sizes=4
tile tensor=2 axis=1 sizes=24
reorder tensor=2 axes=1,0,2
','ok','',5.24357894736842062525e-07,'[8.663333333333334e-07,8.738793103448276e-07,8.510689655172414e-07,8.643389830508474e-07,8.760508474576272e-07,1.260491525423729e-06,8.72813559322034e-07,8.459999999999999e-07,8.567666666666667e-07,8.763e-07,1.1703500000000002e-06,7.654166666666666e-07,7.659696969696969e-07,7.966515151515152e-07,7.916363636363636e-07,7.882878787878788e-07]',0.0,'m','e0d53e0b85b6ddd6',26334.0,'node-1','cpu',1798237420);
INSERT INTO "records" VALUES(3,1,'b35ec32000e93794','znver3 (x86-64-v3) on AMD EPYC/25/1',2,0,1,'99b1dbe7f2de495c','sample vector_axis tensor=2 slot=0 value=1
sample register_tile tensor=2 slot=0 value=2
sample register_tile tensor=2 slot=1 value=33
sample unroll tensor=2 slot=2 value=2
sample cache_tile tensor=2 slot=0 value=0
sample cache_tile tensor=2 slot=4 value=0
sample order tensor=2 slot=0 value=702208
sample order tensor=2 slot=1002 value=800000
sample parallel tensor=2 slot=0 value=0
sample pack tensor=2 slot=0 value=0
sample pack tensor=2 slot=1 value=0
vectorize tensor=2 axis=1 lanes=8
tile tensor=2 axis=0 sizes=2
tile tensor=2 axis=1 sizes=33
tile tensor=2 axis=2 sizes=2
','ok','',4.98010101010100913934e-07,'[5.157125e-07,5.137422680412371e-07,5.13e-07,5.197448979591837e-07,5.107551020408163e-07,5.169897959183673e-07,5.102448979591836e-07,5.188265306122448e-07,5.107551020408163e-07,5.194489795918367e-07,6.940510204081632e-07,5.118877551020408e-07,5.089183673469387e-07,5.096464646464646e-07,5.163232323232324e-07,5.19959595959596e-07]',7.48308823529411712731e-07,'m','e0d53e0b85b6ddd6',26334.0,'node-1','cpu',1798237420);
CREATE INDEX records_of_job ON records (job);
CREATE INDEX winners_of_family ON records (family) WHERE confirmed_seconds > 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
COMMIT;
PRAGMA user_version = 1;
