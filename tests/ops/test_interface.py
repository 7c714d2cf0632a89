"""Bad arguments, the switch, and how the extension loads."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from loss_cases import make_case

from modalfw import InputError, _native, ops
from modalfw.profiling.trace import peak_bytes

GOOD = {"shapes": torch.ones(2, 4, 3), "responses": torch.ones(2, 3, 9), "target": torch.ones(2, 4, 9)}


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shapes": [[1.0]]}, "shapes must be a tensor"),
        ({"responses": torch.ones(3, 9)}, r"responses must have the three axes \[B,P,T\]"),
        ({"target": torch.ones(2, 4, 9, dtype=torch.int64)}, "target must be float16.*not torch.int64"),
        ({"target": torch.ones(2, 4, 8)}, r"target \[2, 4, 8\] do not fit"),
        ({"responses": torch.ones(2, 2, 9)}, r"responses \[2, 2, 9\].* do not fit"),
        ({"target": torch.ones(2, 4, 9, device="meta")}, "must share a device"),
        ({"lengths": [9, 9]}, "lengths must be a tensor of integers, not a list"),
        ({"lengths": torch.ones(2)}, "lengths must be a tensor of integers, not torch.float32"),
        ({"mode_counts": torch.tensor([1])}, "one entry for each of 2 records"),
        ({"node_counts": torch.tensor([4, 5])}, r"node_counts\[1\] is 5"),
        ({"node_counts": torch.tensor([-1, 4])}, r"node_counts\[0\] is -1"),
        ({"upstream": 0}, "upstream must be a finite number other than 0"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        ops.reconstruction_loss(**GOOD | change)


def test_orthogonality_checks_its_arguments():
    with pytest.raises(InputError, match="three axes"):
        ops.orthogonality_loss(torch.ones(3, 9))
    with pytest.raises(InputError, match=r"lengths\[0\] is 10"):
        ops.orthogonality_loss(GOOD["responses"], lengths=torch.tensor([10, 1]))


def test_reconstruction_stores_no_residual(fused_device):
    case = make_case("reconstruction", (2, 200, 4, 2000), fused_device)
    target_bytes = case.tensors[2].nbytes
    assert peak_bytes(case.run, torch.device(fused_device)) < target_bytes / 10
    with ops.use_kernels("off"):
        assert peak_bytes(case.run, torch.device(fused_device)) > target_bytes


@pytest.mark.parametrize("name", ["reconstruction", "orthogonality"])
def test_the_switch_holds_for_its_block(name):
    case = make_case(name, (2, 4, 3, 9), "cpu")
    with ops.use_kernels("cpu"):
        with ops.use_kernels("off"):
            assert "Fused" not in case(*case.leaves()).grad_fn.name()
            assert "switched off" in ops.build_info()
        assert "Fused" in case(*case.leaves()).grad_fn.name()


def test_unknown_choices_are_named():
    with pytest.raises(InputError, match="one of off, cpu, all, not 'on'"), ops.use_kernels("on"):
        pass
    with pytest.raises(ValueError, match="no kernel variant 'neon'"):
        _native.set_cpu_variant("neon")
    assert "MODALFW_KERNELS must be" in python("import modalfw; modalfw.ops.build_info()", MODALFW_KERNELS="0").stderr


def test_missing_cuda_kernels_are_reported(monkeypatch):
    monkeypatch.setattr(_native, "has_cuda", False)
    with ops.use_kernels("all"):
        assert "CUDA kernels: not built" in ops.build_info()
        with pytest.raises(InputError, match="asked for but not built"):
            ops.switch.is_fused("cuda")


def test_the_extension_loads_before_torch_and_shares_its_threads():
    done = python(
        """
import pathlib, sys, modalfw.ops
assert "switched off" in modalfw.ops.build_info() and "torch" not in sys.modules
import torch
torch.set_num_threads(2)
loss = torch.compile(lambda q: modalfw.ops.orthogonality_loss(q), fullgraph=True, backend="eager")
with modalfw.ops.use_kernels("cpu"):
    assert abs(loss(torch.arange(100.0).expand(4, 2, 100)) - 0.5) < 1e-6
if sys.platform == "linux":
    assert len({word for word in pathlib.Path("/proc/self/maps").read_text().split() if "libgomp" in word}) <= 1
""",
        MODALFW_KERNELS="off",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.skipif(not (_native.has_cuda and shutil.which("cc")), reason="needs the CUDA kernels and a C compiler")
@pytest.mark.parametrize("versions_behind", [0, 1])
def test_an_old_driver_is_named_once_and_plain_torch_takes_over(tmp_path, versions_behind):
    supported = (_native.cuda_version() // 1000 - versions_behind) * 1000
    (tmp_path / "driver.c").write_text(f"int cuDriverGetVersion(int* version) {{ *version = {supported}; return 0; }}")
    subprocess.run(["cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"], cwd=tmp_path, check=True)
    done = python(
        """
from modalfw import ops
for _ in range(2):
    with ops.use_kernels("all"):
        print(ops.switch.is_fused("cuda"), ops.switch.is_fused("cpu"), ops.build_info())
""",
        LD_LIBRARY_PATH=str(tmp_path),
        MODALFW_KERNELS="all",
        PYTHONWARNINGS="always",
    )
    assert done.stdout.count("False True" if versions_behind else "True True") == 2
    assert done.stderr.count("needs NVIDIA driver") == versions_behind
    assert ("unusable" in done.stdout) == bool(versions_behind)
