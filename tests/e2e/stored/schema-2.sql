BEGIN TRANSACTION;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, ended INTEGER NOT NULL DEFAULT 0, spec TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT '');
INSERT INTO "jobs" VALUES(1,1,'{"kernels":[{"path":"m.hone","text":"input X: f32[19, 21]\ninput Y: f32[21, 33]\noutput Z[i < 19, j < 33] = sum(k < 21) X[i, k] * Y[k, j]\n","sizes":{}}],"target":"cpu","threads":0,"cold_cache":false,"seconds":0.0,"trials":3,"seed":787082052,"strategy":"evolutionary","cost_model":"xgboost","priority":0,"builder":"","runner":"Board","plugins":{"files":["/plugins/board.py"],"objects":[],"params":{},"python":"python3","folder":"/","environment":{"PATH":"/usr/bin"},"timeout":30.0}}','{"job":1,"state":"finished","stop_reason":"trials","error":null,"waiting":null,"priority":0,"processor":"runner Board","cores":null,"threads":2,"seconds":0.38823891799984267,"time_budget":null,"trial_budget":3,"spent":{"build":0.080849523,"run":0.0032015380000000003,"search":0.106125421},"peak_flops":null,"runner":"Board","tasks":[{"name":"m","flop":26334,"weight":1,"trials":3,"failed":{"build":0,"crash":0,"timeout":0,"wrong":0},"cut":0,"preloaded":0,"rejected":{"code-size":47,"registers":20},"baseline_seconds":null,"baseline_estimated":false,"best_seconds":1.568e-06,"history":[[0.22685975200010944,1.944e-06],[0.3448431810002148,1.576e-06],[0.38654890299994804,1.568e-06]],"unchecked":3,"bytes":6876,"bandwidth":null}],"plugins":[{"name":"Board","calls":13}]}');
CREATE TABLE records (
    id INTEGER PRIMARY KEY, job INTEGER REFERENCES jobs,
    workload TEXT NOT NULL, processor TEXT NOT NULL, threads INTEGER NOT NULL, cold_cache INTEGER NOT NULL,
    codegen INTEGER NOT NULL, program TEXT NOT NULL, trace TEXT NOT NULL, outcome TEXT NOT NULL, message TEXT NOT NULL,
    seconds REAL NOT NULL, times TEXT NOT NULL, confirmed_seconds REAL NOT NULL,
    kernel TEXT NOT NULL, family TEXT NOT NULL, flop REAL NOT NULL, node TEXT NOT NULL, device TEXT NOT NULL,
    unix_time INTEGER NOT NULL, checked INTEGER NOT NULL DEFAULT 1, predicted_seconds REAL NOT NULL DEFAULT 0, job_seconds REAL NOT NULL DEFAULT 0, build_seconds REAL NOT NULL DEFAULT 0, run_seconds REAL NOT NULL DEFAULT 0,
    UNIQUE (workload, processor, threads, cold_cache, codegen, program));
INSERT INTO "records" VALUES(1,1,'b35ec32000e93794','runner Board: icelake-server (x86-64-v4) on Intel(R) Xeon(R) Processor @ 2.60GHz/6/106',2,0,2,'96d12f7d768a1ab0','tile tensor=2 axis=1 sizes=32
vectorize tensor=2 axis=1 lanes=16
tile tensor=2 axis=0 sizes=4
border tensor=2 mode=2
parallel tensor=2 loops=1 jobs=1
','ok','',1.944e-06,'[1.944e-06]',0.0,'m','e0d53e0b85b6ddd6',26334.0,'','Board',1798276611,0,0.0,2.26859752000109438085e-01,0.018129627,0.000772152);
INSERT INTO "records" VALUES(2,1,'b35ec32000e93794','runner Board: icelake-server (x86-64-v4) on Intel(R) Xeon(R) Processor @ 2.60GHz/6/106',2,0,2,'fd6694756fd87df5','sample vector_axis tensor=2 slot=0 value=1
sample register_tile tensor=2 slot=0 value=8
sample register_tile tensor=2 slot=1 value=33
sample unroll tensor=2 slot=2 value=1
sample cache_tile tensor=2 slot=0 value=0
sample cache_tile tensor=2 slot=4 value=0
sample order tensor=2 slot=0 value=858173
sample order tensor=2 slot=1002 value=800000
sample parallel tensor=2 slot=0 value=0
sample pack tensor=2 slot=0 value=0
sample pack tensor=2 slot=1 value=0
vectorize tensor=2 axis=1 lanes=16
tile tensor=2 axis=0 sizes=8
tile tensor=2 axis=1 sizes=33
','ok','',1.576e-06,'[1.576e-06]',0.0,'m','e0d53e0b85b6ddd6',26334.0,'','Board',1798276612,0,0.0,3.44843181000214826781e-01,0.010739477,0.000486324);
INSERT INTO "records" VALUES(3,1,'b35ec32000e93794','runner Board: icelake-server (x86-64-v4) on Intel(R) Xeon(R) Processor @ 2.60GHz/6/106',2,0,2,'38e80c0370cb3a21','sample vector_axis tensor=2 slot=0 value=1
sample register_tile tensor=2 slot=0 value=7
sample register_tile tensor=2 slot=1 value=33
sample unroll tensor=2 slot=2 value=1
sample cache_tile tensor=2 slot=0 value=0
sample cache_tile tensor=2 slot=4 value=0
sample order tensor=2 slot=0 value=858173
sample order tensor=2 slot=1002 value=800000
sample parallel tensor=2 slot=0 value=0
sample pack tensor=2 slot=0 value=0
sample pack tensor=2 slot=1 value=0
vectorize tensor=2 axis=1 lanes=16
tile tensor=2 axis=0 sizes=7
tile tensor=2 axis=1 sizes=33
','ok','',1.568e-06,'[1.568e-06]',1.568e-06,'m','e0d53e0b85b6ddd6',26334.0,'','Board',1798276612,0,1.57613984604575476213e-06,3.86548902999948040815e-01,0.051980419,0.000553505);
CREATE INDEX records_of_job ON records (job);
CREATE INDEX winners_of_family ON records (family) WHERE confirmed_seconds > 0;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
COMMIT;
PRAGMA user_version = 2;
