"""Everyday ways to write a password, model-labelled. Redaction was tuned on these. `§` stands for the password.

A string is text, a tuple is a command's arguments, and a dictionary is a tool's arguments.
"""

import json

# Put together here, so that no scanner takes this file for a leak.
PASSWORDS = {
    "random": "".join(("kT9", "vQ2x", "Lm7R", "z4Wb")),
    "with signs": "".join(("Ma", "ple!", "7@r", "Iv#er")),
    "one word": "".join(("quin", "cefold")),
}

COMMANDS = r"""
mysql -uroot -p§ shop
mysqldump -h db -u app -p'§' shop > dump.sql
docker exec mysql sh -c 'mariadb -p§ -e "select 1"'
mysql --password=§
mysqladmin -u root password §
PGPASSWORD=§ psql -h db
psql "host=db user=app password=§ sslmode=require"
redis-cli -h cache -a § ping
redis-cli config set requirepass §
mongosh -u admin -p § shop
sqlcmd -S db -U sa -P §
sqlplus scott/§@orcl
sshpass -p § ssh -p 22 host
sshpass -p'§' scp a host:
docker login -u someone -p § registry.example
helm registry login registry.example -u a -p §
az login --service-principal -u app -p §
echo § | docker login -u someone --password-stdin
printf '%s' "§" | podman login --password-stdin registry.example
docker login --password-stdin <<< "§"
echo '§' | sudo -S apt-get update
echo "root:§" | chpasswd
echo § | gh auth login --with-token
gh secret set DEPLOY --body §
curl -u admin:§ https://host.example
curl -sSu 'admin:§' https://host.example
curl -uadmin:§ https://host.example
curl --proxy-user me:§ https://host.example
curl -H 'Cookie: theme=dark; sessionid=§' https://host.example
curl -b 'sid=§' https://host.example
curl -H "X-Api-Key: §" https://host.example
curl -H "PRIVATE-TOKEN: §" https://host.example
curl -H 'Authorization: token §' https://host.example
curl -d 'user=a&password=§&next=/' https://host.example
curl -d "{\"user\":\"a\",\"password\":\"§\"}" https://host.example
wget --http-password § https://host.example
http -a me:§ host.example
ldapsearch -x -D cn=admin -w § -b dc=example
smbclient //host/share -U me%§
lftp -u me,§ host.example
openssl pkcs12 -export -passout pass:§
openssl enc -aes-256-cbc -k § -in a
keytool -list -storepass § -keystore a.jks
ssh-keygen -t ed25519 -N '§' -f id
gpg --batch --passphrase § -d a.gpg
zip -P § a.zip a
7z a -p§ a.7z a
htpasswd -bc .htpasswd me §
htpasswd -nb me §
rabbitmqctl add_user me §
twine upload -u me -p § dist/*
kubectl create secret generic db --from-literal=dbpw=§
helm install db chart --set auth.rootPassword=§
aws configure set aws_secret_access_key §
aws ssm put-parameter --name /shop/db_password --value § --type SecureString
aws cloudformation deploy --parameters ParameterKey=DBPassword,ParameterValue=§
npm config set //registry.example/:_authToken §
git config --global github.token §
git clone https://me%40example.com:§@host.example/a.git
java -Dspring.datasource.password=§ -jar a.jar
terraform apply -var 'db_password=§'
docker run -e MYSQL_ROOT_PASSWORD=§ mysql
export SECRET_KEY_BASE=§
DB_PASSWORD_PROD=§
set -gx API_TOKEN §
$env:DB_PASSWORD = "§"
ConvertTo-SecureString "§" -AsPlainText -Force
: "${DB_PASSWORD:-§}"
"""
SETTINGS = r"""
Server=db;Uid=sa;Pwd=§;
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={ODBC};PWD={§};
jdbc:postgresql://db/shop?user=a&password=§
jdbc:oracle:thin:scott/§@db:1521/orcl
app:§@tcp(db:3306)/shop
amqp://guest:§@queue:5672/
db.example:5432:shop:app:§
machine host.example login me password §
ENV DB_PASSWORD §
requirepass §
db_pass: §
smtp.pwd = §
"clientSecret": "§",
'password' => '§',
password2=§
const dbPassword: string = "§";
define('DB_PASSWORD', '§');
os.environ["API_TOKEN"] = "§"
os.getenv("DB_PASSWORD", "§")
requests.get(url, auth=("me", "§"))
CREATE USER app IDENTIFIED BY '§';
ALTER ROLE app WITH PASSWORD '§';
<password>§</password>
<wsse:Password Type="text">§</wsse:Password>
<password><![CDATA[§]]></password>
<add key="ClearTextPassword" value="§" />
<property name="hibernate.connection.password">§</property>
<user username="tomcat" password="§"/>
<input type="password" name="password" value="§">
&lt;password&gt;§&lt;/password&gt;
{"name": "DB_PASSWORD", "value": "§"}
{"value": "§", "name": "DB_PASSWORD"}
{"password": ["§"]}
Set-Cookie: id=§; Path=/; HttpOnly
/login?next=%2Fa%3Fpassword%3D§
Authorization: Basic §
["deploy", "--password", "§"]
subprocess.run(['docker', 'login', '-p', '§'])
client.setPassword("§")
CREATE LOGIN app WITH PASSWORD = N'§';
password: &shared §
<setting name="Password" serializeAs="String"><value>§</value></setting>
"""


def in_json(value):
    return json.dumps(value, ensure_ascii=False)


FORMS = [
    *COMMANDS.strip().splitlines(),
    *SETTINGS.strip().splitlines(),
    "\x1b[36mpassword\x1b[0m=§",
    '\x1b[1m\x1b[34m"token"\x1b[0m: \x1b[0;32m"§"\x1b[0m',
    in_json("\x1b[36mpassword\x1b[0m=§"),
    "- name: DB_PASSWORD\n  value: §",
    "+  - name: API_TOKEN\r\n+    value: '§'\r\n",
    "apiVersion: v1\ndata:\n  url: §\nkind: Secret\n",
    "args:\n  - --password\n  - §",
    "password: |\n  §\nuser: me",
    "machine host.example\n  login me\n  password §\n",
    "\ufeffpassword = §\r\n",
    "<name>fs.s3a.secret.key</name>\n<value>§</value>",
    "<key>Password</key>\n\t<string>§</string>",
    "docker login \\\n  -u me \\\n  -p §",
    "docker login --password-stdin <<EOF\n§\nEOF",
    in_json(in_json(in_json({"password": "§"}))),
    in_json({"manifest": "- name: DB_PASSWORD\n  value: §\n"}),
    "password=§".encode("utf-16-le").decode("latin-1").replace("§\0", "§"),
    ("mysql", "-uroot", "-p§"),
    ("/usr/bin/docker", "login", "-u", "someone", "-p", "§"),
    ("sshpass", "-p", "§", "ssh", "host"),
    ("curl", "-H", "Cookie: sessionid=§"),
    ("curl", "--user", "me:§"),
    ("sh", "-c", "redis-cli -a § ping"),
    {"command": ["mysql", "-p§"]},
    {"command": "redis-cli", "args": ["-a", "§"]},
    {"steps": [{"run": ["deploy", "--token", "§"]}]},
    {"headers": {"Cookie": "id=§"}},
    {"headers": {"Authorization": "Basic §"}},
    {"env": [{"name": "DB_PASSWORD", "value": "§"}]},
    {"connection": {"user": "me", "pwd": "§"}},
    {"body": '{"auth": {"password": "§"}}'},
    {"kind": "Secret", "stringData": {"url": "§"}},
    {"element": "Password", "text": "§"},
]


def is_missed(redactor, form, password):
    """True if any five characters in a row of the password are left after redaction."""
    assert "§" in in_json(form)
    filled = json.loads(in_json(form).replace("§", password))
    redact = redactor.arguments if isinstance(form, tuple) else redactor.value
    left = json.dumps(redact(filled))
    return any(password[start : start + 5] in left for start in range(len(password) - 4))
