package scrub

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each @@ stands for a secret.
var (
	// surePlaces hold a password, whatever it looks like.
	surePlaces = []string{
		"mysql -u shop -p@@ demo < seed.sql", "/usr/bin/mysqldump -h db -uroot -p'@@' shop", `mariadb -e "select 1" -p"@@"`,
		"mysql -h db \\\n  -u shop \\\n  -p@@", `["mysql", "-u", "shop", "-p@@"]`, "docker exec db mysql -p@@",
		"importer --password @@ --host db", "importer --db-password=@@", "wget --http-password '@@' x", "keytool -list -storepass @@",
		`args: ["--password", "@@"]`, "args:\n  - --password\n  - @@\n", "influx -username a -password @@",
		"sshpass -p @@ ssh -p 2222 me@host", "sshpass -p '@@' scp a b:", "redis-cli -h cache -a @@ ping", "redis-server --requirepass @@",
		"docker login -u me -p @@ registry.test", "az login --service-principal -u app -p @@", "mongosh -u app -p @@ --quiet",
		"echo @@ | docker login --password-stdin", `echo -n "@@" | sudo -S true`, "echo 'root:@@' | chpasswd",
		"sqlcmd -S db -U sa -P @@", "ldapsearch -D cn=admin -w @@ -b x", "unzip -P @@ a.zip", "7z x -p@@ a.7z", "mosquitto_pub -u a -P @@ -t x", //nolint:misspell // the MQTT broker
		"smbclient //nas/x -U me%@@", "lftp -u me,@@ host", "sqlplus scott/@@@db:1521/x", "htpasswd -bc users me @@",
		"rabbitmqctl add_user me @@", "ssh-keygen -t ed25519 -N '@@'", "http -a me:@@ host.test", `ConvertTo-SecureString "@@" -AsPlainText`,
		"PGPASSWORD=@@ psql -p 5432", "export MYSQL_PWD='@@'", "docker run -e DB_PASS=@@ -p 80:80 app", "ENV DB_PASSWORD @@\n",
		"java -Ddb.password=@@ -jar a.jar", "kubectl create secret generic db --from-literal=password=@@", "requirepass @@\n",
		"Server=db;User Id=sa;Password=@@;Encrypt=true", "Driver={x};Uid=sa;Pwd=@@;", "host=db user=app password=@@ dbname=shop",
		"app:@@@tcp(db:3306)/shop", "jdbc:oracle:thin:scott/@@@db:1521:x", `mongodb+srv:\/\/app:@@@db.test`, "db:5432:shop:app:@@\n",
		"CREATE USER app WITH PASSWORD '@@';", "ALTER USER 'a'@'%' IDENTIFIED BY '@@';",
		`{"password": "@@"}`, `{'db_password': '@@'}`, "db:\n  password: @@\n", "spring.datasource.password=@@\n", `'password' => '@@',`,
		`password: str = "@@"`, `os.environ["DB_PASSWORD"] = "@@"`, `os.getenv("DB_PASSWORD", "@@")`, `source.setPassword("@@");`,
		`request.SetBasicAuth("me", "@@")`, `get(url, auth=("me", "@@"))`, "**Password:** `@@`", "{&quot;password&quot;:&quot;@@&quot;}",
		"<password>@@</password>", "<wsse:Password><![CDATA[@@]]></wsse:Password>", `<db user="a" password="@@"/>`,
		"env:\n- name: LEDGER_PASSWORD\n  value: @@", "- name: DB_PASSWORD\r\n  value: \"@@\"\r\n", "- value: @@\n  name: DB_PASSWORD\n",
		`[{"name": "DB_PASSWORD", "value": "@@"}]`, `{"value":"@@","name":"DB_PASSWORD"}`, `{"ParameterKey": "DBPassword", "ParameterValue": "@@"}`,
		`{"Name": "/prod/db/password", "Type": "SecureString", "Value": "@@"}`, `<add key="SmtpPassword" value="@@" />`,
		"<property>\n  <name>fs.db.password</name>\n  <value>@@</value>\n</property>", "<key>Password</key>\n<string>@@</string>",
		`<entry key="db.password">@@</entry>`, "<param-name>password</param-name><param-value>@@</param-value>", `<Password Type="text">@@</Password>`,
		"aws ssm put-parameter --name /db/password --value @@", `docker login --password-stdin <<< "@@"`, "app:@@@db:5432/shop", "plink -pw @@",
		`{"apiVersion":"v1","data":{"url":"@@"},"kind":"Secret"}`, `{"kind": "Secret", "stringData": {"url": "@@"}}`,
		"variable \"db_password\" {\n  type = string\n  default = \"@@\"\n}",
	}
	// likelyPlaces hold a secret if the value looks like one.
	likelyPlaces = []string{
		"deploy --token @@ now", "tool --api-key=@@", "tool --client-secret @@", "importer --password @@ orders.csv", "redis-cli AUTH @@",
		"openssl rsa -passin pass:@@ -in a", "aws configure set aws_secret_access_key @@", "machine host.test login me password @@",
		"password: |\n  @@\n", "The password is @@.", "| password | @@ |", "token: @@", `{"auths": {"r": {"auth": "@@"}}}`,
		"Authorization: ApiKey @@", `{"Authorization": ["Basic @@"]}`, "X-Auth-Token: @@", "//registry.test/:_authToken=@@",
		"https://@@@git.test/repo", "https://blob.test/a?sv=1&sig=@@&se=2", "https://api.test/?access_token=@@&page=2", "AccountName=a;AccountKey=@@;",
		"curl -H 'Cookie: theme=dark; sessionid=@@' https://shop.test", "curl -b 'lang=en; cart=@@' x", "curl --cookie sid=@@ x",
		"Set-Cookie: id=@@; Path=/; HttpOnly", `{"cookie": "a=1; _app_session=@@"}`, `cookies={"lang": "en", "session": "@@"}`,
		"Cookie: flag; prefs={\"a\":1}; sid=@@", `"Set-Cookie": ["a=1; HttpOnly", "sid=@@; Path=/"]`, `[{"name":"session","value":"@@"}]`,
		`{"name":"Cookie","value":"sid=@@"}`, "Cookie: @@", "AUTH default @@", "mysql -u root -p @@", "next=password%3D@@%26a", "비밀번호: @@",
		"shop.test\tFALSE\t/\tTRUE\t0\tsid\t@@", "/cart;jsessionid=@@", `{"name": "X-Api-Key", "value": "@@"}`, "- name: API_TOKEN\n  value: @@\n",
	}
)

func inJSON(t *testing.T, text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]string{"body": text, "status": "done"}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCredentialsGoAtAnyDepthOfJSON(t *testing.T) {
	check := func(places []string, secrets ...string) {
		for _, place := range places {
			for _, secret := range secrets {
				text, want := strings.Replace(place, "@@", secret, 1), strings.Replace(place, "@@", Mask, 1)
				for range 3 {
					if got := Secrets(text); got != want || Secrets(got) != got {
						t.Errorf("got %s, then %s, want %s", got, Secrets(got), want)
						break
					}
					if strings.Contains(place, "\t") {
						break
					}
					text, want = inJSON(t, text), inJSON(t, want)
				}
			}
		}
	}
	check(surePlaces, "hunter", "Tr0ub4dor", "Winter2031!", mixed(16))
	check(likelyPlaces, mixed(16), mixed(41))
}

func TestOddPasswordsGoWhole(t *testing.T) {
	tail := mixed(8)
	for place, secrets := range map[string][]string{
		`{"password": "@@", "user": "me"}`: {`k7\"` + tail, `k7\\`, `\"` + tail, "correct horse battery", "a'b,c;d&" + tail, "$" + tail, "(" + tail, "pä55wört"},
		"password: '@@'\nuser: me":         {"it''s" + tail, `k7"` + tail, "two " + tail},
		"DB_PASSWORD='@@' ./run":           {`it'\''s` + tail, "a b c d"},
		"DB_PASSWORD=@@\nUSER=me":          {"a&b;c," + tail, `k7"` + tail, "p@ss#" + tail, "x)" + tail},
		`{"password": "@@`:                 {tail},
	} {
		for _, secret := range secrets {
			text, want := strings.Replace(place, "@@", secret, 1), strings.Replace(place, "@@", Mask, 1)
			for range 3 {
				if got := Secrets(text); got != want {
					t.Errorf("got %s, want %s", got, want)
					break
				}
				text, want = inJSON(t, text), inJSON(t, want)
			}
		}
	}
}

func TestPasswordsGoWhereTheRuleSetTakesMore(t *testing.T) {
	for _, place := range []string{"${DB_PASSWORD:-@@}", "curl -u me:@@ x", "curl -su me:@@ x", "curl --user 'me:@@' x", "curl -sS \\\n -ume:@@ x", "curl --proxy-user=me:@@ x", `["curl","-u","me:@@"]`} {
		if got := Secrets(strings.Replace(place, "@@", "hunter", 1)); strings.Contains(got, "hunter") {
			t.Errorf("the password is left in %q", got)
		}
	}
}

func TestKubernetesSecretsLoseTheirData(t *testing.T) {
	for _, manifest := range []string{
		"apiVersion: v1\ndata:\n  url: @@\n  ca: \"@@\"\nkind: Secret\nmetadata:\n  name: db\n---\nkind: ConfigMap\ndata:\n  mode: fast\n",
		"items:\n- data:\n    mode: fast\n  kind: ConfigMap\n- kind: Secret\n  stringData:\n    conf: |\n      @@\n- data:\n    mode: fast\n",
		"{\n  \"data\": {\n    \"url\": \"@@\"\n  },\n  \"kind\": \"Secret\",\n  \"metadata\": {\n    \"name\": \"db\"\n  }\n}",
	} {
		if got, want := Secrets(strings.ReplaceAll(manifest, "@@", "aHVudGVy")), strings.ReplaceAll(manifest, "@@", Mask); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCodeAndManualsAboutSecretsStay(t *testing.T) {
	for _, text := range []string{
		"token = scanner.advance()", "self.token = renewed_token", "password: Optional[str] = None", "MAX_TOKENS=2048", "password: string\n",
		"Authorization: Bearer ${DEPLOY_TOKEN}", "token: ${{ secrets.REGISTRY }}", "token = base64Token", "connect(user=name, password=given)",
		`log("password: " + given + " ok")`, `"password": "Enter your password"`, `"password": "must be at least 8 characters"`, "password_min_length: 12",
		"mysql -u root -p shop", "mysql -P3306 -p$DB_PASSWORD", `mysql -p"${PASS}"`, "mysql -p<password>", "docker run --name mysql -p 3306:3306 mysql",
		"find /var/lib/mysql -print", "mysql -e x | grep -pattern", "ssh -p 2222 host", "mkdir -p build/out", "psql -p 5432", "sshpass -f file ssh -p 2222 h",
		"docker login --password-stdin registry.test", "docker login -u me && docker run -p 80:80 x", "Use --password or --token to log in.",
		"  --password string   the user's password", "  --token TOKEN", "tool --token-file /run/token", "tool --password-file pw.txt", "--max-tokens 4096",
		"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-secret\n      key: password\n- name: MODE\n  value: fast",
		"- name: MODE\n  value: fast\n- name: DB_PASSWORD\n", `{"name": "password", "type": "string"}, {"name": "mode", "value": "fast"}`,
		`<input name="password" value="">`, "Cookie: theme=dark; lang=en-GB", "Set-Cookie: sid=; Max-Age=0", "cookie = request.cookies.get(name)",
		"--- PASS: TestAb3Cd4Ef5 (0.00s)", "PWD=/home/me", "bypass=firewall2", "session_id: " + hex(32), "DB_PASSWORD= DB_USER=app", "password=%s",
		`fields = ["user", "password", "email"]`, "The password is required.", "the token was added in " + hex(12), "PASSWORD_FILE=/run/secrets/db",
		"creds := newUserEx(t, key)", "Auth: TPM2BAuth{", "ADD_ENCRYPTION_KEY = 0xc0506617", "API_KEY=$KEYS/72523_a1b", "token = oldAuth2Token",
		`Token: "#d8dee9",`, "[ResetPassword]: https://docs.test/v2/reset", "rows identified by 'user_id'.", "a two-pass Int32ToFloat32Scale",
		"secretName: tls-cert-2024", "let token = Token::Ident2(x);", "password = $dbPassword;", "password=$1", "curl -u $USER:$PASS x",
	} {
		if got := Secrets(text); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
}

func TestEveryTriggerCanFire(t *testing.T) {
	if n := len(triggers().all); n > maxTriggers {
		t.Fatalf("%d triggers: raise maxTriggers", n)
	}
	for _, trigger := range triggers().all {
		if len(trigger.text) < 3 {
			t.Errorf("%q is shorter than its hash", trigger.text)
		}
	}
}

// A text may be cut at any byte, and no offset may then run past its end.
func TestSplicedTextsKeepTheirLines(t *testing.T) {
	const seed = 1
	chance := rand.New(rand.NewPCG(seed, 0))
	places := slices.Concat(surePlaces, likelyPlaces, []string{"- data:\n    a: @@\n  kind: Secret\n  stringData:\n    b: |\n      @@\n", "\"\"\"\\\\\n'\n"})
	for range 30_000 {
		var text string
		for range 1 + chance.IntN(4) {
			place := strings.ReplaceAll(places[chance.IntN(len(places))], "@@", []string{"", "a", "Tr0ub4dor"}[chance.IntN(3)])
			if chance.IntN(4) == 0 {
				place = inJSON(t, place)
			}
			start := chance.IntN(len(place)) * chance.IntN(2)
			text += place[start : start+1+chance.IntN(len(place)-start)]
		}
		if got := Secrets(text); strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("seed %d: the lines of %q moved: %q", seed, text, got)
		}
	}
}
