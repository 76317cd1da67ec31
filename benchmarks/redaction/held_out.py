"""More everyday forms, model-labelled, written once tuning was over. `§` stands for the password.

Never tune on these: their score says how redaction does on forms that it was not made for.
"""

TEXTS = r"""
mysql -h 10.0.0.4 -P 3306 -u report -p§ -e 'show tables'
kubectl exec db-0 -- mysqldump -uroot -p§ --all-databases
pg_dump postgresql://backup:§@db.internal/shop -f out.sql
psql -c "CREATE ROLE ci LOGIN ENCRYPTED PASSWORD '§'"
redis-cli -u redis://default:§@cache:6379
clickhouse-client --user default --password §
influx auth list --token §
svn checkout --username me --password § https://svn.example/repo
docker login ghcr.example --username me --password §
echo "§" | helm registry login registry.example -u me --password-stdin
echo § | base64 -d > key.bin
ansible-playbook site.yml -e "ansible_become_pass=§"
ansible all -m ping --extra-vars '{"vault_password":"§"}'
mvn deploy -Dgpg.passphrase=§
./gradlew publish -PossrhPassword=§
dotnet user-secrets set "Db:Password" "§"
heroku config:set DATABASE_PASSWORD=§
fly secrets set SESSION_KEY=§
gcloud sql users set-password root --instance=db --password=§
az sql server create -n db -u admin -p §
aws rds create-db-instance --master-user-password §
vault kv put secret/db password=§
curl -X POST --data-urlencode "client_secret=§" https://id.example/token
curl -F 'pass=§' https://host.example/login
curl --header 'cookie: _app_session=§' https://host.example
curl -k --user "elastic:§" https://localhost:9200
wget --user=me --password=§ ftp://host.example/a
ftp -n host.example <<< 'user me §'
plink -ssh me@host.example -pw §
xfreerdp /u:me /p:§ /v:host.example
snmpwalk -v3 -u me -A § host.example
jarsigner -storepass § app.apk me
unzip -P § release.zip
expect -c 'expect "assword:"; send "§\r"'
poetry config http-basic.private me §
bundle config gems.example me:§
cargo login §
SMTP_PASS=§
export NEXTAUTH_SECRET='§'
GF_SECURITY_ADMIN_PASSWORD: §
NEO4J_AUTH=neo4j/§
ARG NPM_TOKEN=§
signing.password=§
bind_password = "§"
  adminPassword: §
wpa-psk §
rootpw §
auth_pass §
"ConnectionStrings": {"Main": "Host=db;Username=app;Password=§"}
Endpoint=sb://bus.example/;SharedAccessKeyName=root;SharedAccessKey=§
sasl.jaas.config=PlainLoginModule required username="me" password="§";
<db:connection user="app" passwd='§'/>
<Password xsi:type="string">§</Password>
<entry key="mail.smtp.password">§</entry>
<env name="DB_PASSWORD" value="§"/>
psycopg.connect(host="db", user="app", password="§")
DriverManager.getConnection(url, "app", "§");
smtp.login("me@example.com", "§")
let api_key = String::from("§");
cfg.Password = `§`
headers = {'X-Vault-Token': '§'}
await page.getByLabel('Password').fill('§');
DEBUG request params: {:user=>"me", :password=>"§"}
level=info msg="connecting" user=app password=§ db=shop
Generated root password: §
> Proxy-Authorization: Basic §
"""
FORMS = [
    *TEXTS.strip().splitlines(),
    "\x1b[32m+\x1b[m\x1b[32mDB_PASSWORD=§\x1b[m",
    "\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K: §",
    'env {\n  name  = "POSTGRES_PASSWORD"\n  value = "§"\n}',
    'variable "db_password" {\n  type    = string\n  default = "§"\n}',
    "    Environment:\n      DB_PASSWORD:  §\n",
    "<server>\n  <id>releases</id>\n  <password>\n    §\n  </password>\n</server>",
    "[pypi]\nusername = me\npassword = §\n",
    "| user | password |\n| me | § |",
    "cat > ~/.netrc <<EOF\nmachine api.example\nlogin me\npassword §\nEOF",
    ("mariadb-dump", "--user=root", "-p§", "shop"),
    ("podman", "login", "-p", "§", "registry.example"),
    ("env", "PGPASSWORD=§", "psql"),
    ("bash", "-lc", "echo § | sudo -S true"),
    {"url": "https://host.example", "auth": ["me", "§"]},
    {"request": {"headers": [["X-Auth-Token", "§"]]}},
    {"Environment": [{"Name": "API_SECRET", "Value": "§"}]},
    {"file_path": ".env", "content": "HOST=db\nDB_PWD=§\n"},
    {"fields": [{"name": "Password", "type": "textbox", "value": "§"}]},
    {"query": "ALTER USER 'a'@'%' IDENTIFIED WITH caching_sha2_password BY '§'"},
]
