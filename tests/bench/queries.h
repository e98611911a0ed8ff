// Work for SQLite, whose stacks are deep and varied.
#pragma once

#include <sqlite3.h>
#include <stddef.h>

static inline void run_queries(void)
{
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    sqlite3_exec(database,
                 "create table t(a integer primary key, b text, c real); create index i on t(b);"
                 "with recursive n(x) as (select 1 union all select x + 1 from n where x < 60)"
                 "  insert into t select x, printf('%08x', x * 2654435761), x / 7.0 from n;"
                 "create view v as select substr(b, 1, 2) k, avg(c) m from t group by 1;"
                 "select * from v, t where k < b and a in (select a from t where c > m) limit 9;"
                 "select json_group_array(b), sum(c) over (order by a) from t group by a % 5;"
                 "update t set b = upper(b) where a % 3 = 0; delete from t where b like '%A%';",
                 NULL, NULL, NULL);
    sqlite3_close(database);
}
