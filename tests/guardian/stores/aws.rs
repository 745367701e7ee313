//! CloudWatch against moto, an emulator that checks signatures, and each place that credentials come from.

use super::*;
use crate::support::presets::preset;

#[test]
#[ignore = "needs moto"]
fn cloudwatch_s_logs_and_metrics_each_name_the_suspect_and_a_refusal_is_named() {
    let (home, [port]) = (Sandbox::new(), free_ports());
    let url = format!("http://127.0.0.1:{port}");
    let mut moto = Command::new("env");
    moto.args([
        "AWS_EC2_METADATA_DISABLED=true",
        "moto_server",
        "-H",
        "127.0.0.1",
        "-p",
        &port.to_string(),
    ]);
    let _server = listening(moto, &home, port);
    let keys = output_of(python("fill_aws.py").arg(&url).env("AWS_EC2_METADATA_DISABLED", "true"));
    home.write("keys.json", &keys);
    home.write(".aws/config", "[default]\ncredential_process = cat keys.json\n");
    let run =
        |arguments: &[&str]| Finished::of(home.command(arguments).env("AWS_ENDPOINT_URL", &url));
    let settings = preset("sources/cloudwatch", &[("aws_region", "eu-west-1")])
        .replace("\nauth", "\ntimeout = '3m'\nauth");
    configure(&home, &settings);
    let checked = run(&["check"]).text();
    holds(&checked, "2 log groups");
    holds(&checked, "metrics of 2 services");
    let (logs, metrics) = settings.split_at(settings.find("[[metrics]]").unwrap());
    for (section, reason) in [(logs, "no rate for CHF"), (metrics, "error rate")] {
        configure(&home, section);
        let answer = run(&LIVE).json();
        assert_blames_ledger(&answer);
        holds(&answer["suspects"][0]["reasons"], reason);
    }
    home.write("keys.json", keys.replace(r#""SecretAccessKey": ""#, r#""SecretAccessKey": "x"#));
    holds(run(&["check"]).stdout, "403 Forbidden");
}

#[test]
fn a_managed_prometheus_is_signed_for_with_credentials_from_each_usual_place() {
    let keys = |id: &str| {
        json!({"AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}).to_string()
    };
    let aws = block_on(Mock::start(move |asked: &Asked| match asked.path.as_str() {
        "/" if asked.query["WebIdentityToken"] == "jwt" => (
            200,
            "<R><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey></R>".into(),
        ),
        "/container" if asked.headers["authorization"] == "jwt" => (200, keys("CONTAINER")),
        "/latest/api/token" => (200, "session".into()),
        "/latest/meta-data/iam/security-credentials/" => (200, "role".into()),
        "/latest/meta-data/iam/security-credentials/role"
            if asked.headers["x-aws-ec2-metadata-token"] == "session" =>
        {
            (200, keys("INSTANCE"))
        }
        _ => (403, String::new()),
    }));
    let home = home(&format!(
        "[[metrics]]\nkind = 'prometheus'\nurl = '{}/workspace'\nauth.aws.service = 'aps'",
        aws.url
    ));
    home.write("token", "jwt\n");
    home.write(
        ".aws/config",
        "[default]\nregion = eu-west-1\n\n[profile ops]\nregion = eu-west-1\n",
    );
    home.write(
        ".aws/credentials",
        "\u{feff}# keys\r\n[ops]\r\naws_access_key_id = PROFILE\r\naws_secret_access_key=s\r\n",
    );
    let container = format!("{}/container", aws.url);
    for (variables, id) in [
        (
            &[
                ("AWS_ACCESS_KEY_ID", "PLAIN"),
                ("AWS_SECRET_ACCESS_KEY", "s"),
                ("AWS_PROFILE", "ops"),
            ][..],
            "PLAIN",
        ),
        (&[("AWS_PROFILE", "ops")], "PROFILE"),
        (
            &[
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
                ("AWS_ROLE_ARN", "arn"),
                ("AWS_ENDPOINT_URL_STS", &aws.url),
            ],
            "ROLE",
        ),
        (
            &[
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container),
                ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token"),
            ],
            "CONTAINER",
        ),
        (
            &[
                ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &aws.url),
                ("AWS_EC2_METADATA_DISABLED", "false"),
            ],
            "INSTANCE",
        ),
    ] {
        home.command(&["check"]).envs(variables.iter().copied()).output().unwrap();
        let signature =
            aws.asked().pop().unwrap().headers["authorization"].to_str().unwrap().to_owned();
        holds(&signature, &format!("AWS4-HMAC-SHA256 Credential={id}/"));
        holds(&signature, "/eu-west-1/aps/aws4_request");
    }
    holds(home.run(&["check"]).stdout, "there are no AWS credentials");
}
