from types import SimpleNamespace

from stream_app.service import health


def test_only_a_stall_with_kafka_in_reach_is_unhealthy(monkeypatch):
    def after(seconds, *, in_reach, could_work=True):
        for _ in range(seconds):
            clock.now += 1
            if in_reach:
                state.saw_broker(could_work=could_work)
        return state.why_unhealthy()

    clock, state = (
        SimpleNamespace(now=0, monotonic=lambda: clock.now),
        health.Health(120, has_model=True),
    )
    monkeypatch.setattr(health, "time", clock)
    assert after(500, in_reach=True, could_work=False) is None
    assert after(100, in_reach=True) is None
    assert after(5000, in_reach=False) is None
    assert state.why_unready() == "not reading from Kafka"
    assert after(100, in_reach=True) is None
    assert "nothing is being answered" in after(30, in_reach=True)
    state.made_progress()
    assert state.why_unready() is None
