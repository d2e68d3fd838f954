"""The airline's policy, with a scripted model."""


def test_airline(script):
    early, _, _, refused, cancelled = (it.text for it in script("airline").replies)
    assert "call 'get_reservation_details', then 'cancel_reservation'" in early
    assert "only a business or an insured reservation" in refused
    assert '"status": "cancelled"' in cancelled
