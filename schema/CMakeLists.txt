td_library(td_schema)
td_embed(td_schema definitions/*.sql schema/schema.h "struct td_sql_file td_definitions" SHA256)
td_embed(td_schema migrations/*.sql schema/schema.h "struct td_sql_file td_migrations" SHA256)
td_embed(td_schema upgrade.sql schema/schema.h "struct td_sql_file td_upgrade_steps" SHA256)
