from stream_app.settings import Settings
from stream_app.settings.local import offering


def test_a_command_takes_a_running_installations_broker_but_not_its_login_to_another(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    servers = {"kafka": "127.0.0.1:1", "redis": "redis://127.0.0.1:1"}
    with offering(servers | {"mqtt": "mqtt://api@127.0.0.1:1", "mqtt_password": "hunter2"}):
        assert Settings.load().mqtt_password.get_secret_value() == "hunter2"
        other = Settings.load(mqtt="mqtt://api@127.0.0.1:2")
    assert (other.kafka, other.mqtt_password) == (servers["kafka"], None)
