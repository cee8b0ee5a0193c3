"""What a server reports, read by the names of its flags."""

from graphgate.engine.server_info import ServerInfo


def test_a_flag_is_found_under_the_other_name_that_sglang_keeps_it_by():
    info = ServerInfo(resolved={"fp8_gemm_runner_backend": "triton"})
    assert info.settings(["fp8-gemm-backend"]) == {"fp8-gemm-backend": "triton"}
