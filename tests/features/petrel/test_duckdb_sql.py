"""Which strings of a statement are file names. `R` marks one that is read, and `W` one that is written."""

import re

import pytest

from autopatch.features.petrel.tables.duckdb_sql import with_file_names


@pytest.mark.parametrize(
    "marked",
    [
        "SELECT 'a.csv' FROM 'R:a.csv' JOIN 'R:it''s.csv' ON x = 'a.csv'",
        "from read_csv(['R:a', 'R:b'], names = ['a', 'b'], delim = ',') where x in ('a.csv', 'b.csv')",
        "from read_parquet( /* from 'a.csv' */ 'R:a') -- from 'a.csv'",
        "COPY (from 'R:a.csv' where x similar to 'a.*') TO 'W:b' (delimiter ','); select x similar to 'a.*'",
        "select 1, 'a.csv' from 'R:a.csv' a, (select 1, 'a.csv'), \"R:b.csv\" b, \"my.table\" order by 1, 'a.csv'",
        "attach if not exists 'A:a.db' as a (type 'duckdb'); from (values (1, 'a.csv')), 'R:a.csv'",
        "copy t from 'R:a.csv'; export database 'W:a'; import database 'R:a'",
        "select trim('.' from 'a.b'), x is distinct from 'a.b', $$ from 'a.csv' $$, \"from 'a.csv'\" from 'table'",
    ],
)
def test_only_file_names_change(marked):
    plain = re.sub("[ARW]:", "", marked)
    assert with_file_names(plain, lambda name, use: f"{use.name[0]}:{name}") == marked
