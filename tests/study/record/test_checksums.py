import numpy as np
import pandas as pd
import pytest

from vqa_data.checksums import CheckedFile, DamagedError

WRITERS = {
    ".json": lambda file: file.write_json([12, 34]),
    ".parquet": lambda file: file.write_table(pd.DataFrame({"score": [1.5]})),
    ".safetensors": lambda file: file.write_arrays({"val": np.arange(3)}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_no_byte_can_change_unnoticed_nor_can_the_place(suffix, tmp_path):
    file = CheckedFile(tmp_path / f"file{suffix}", "here", "")
    WRITERS[suffix](file)
    file.check()
    with pytest.raises(DamagedError):
        CheckedFile(file.path, "there", "").check()
    content = file.path.read_bytes()
    for place, byte in enumerate(content):
        file.path.write_bytes(content[:place] + bytes([byte ^ 1]) + content[place + 1 :])
        with pytest.raises(DamagedError):
            file.check()
