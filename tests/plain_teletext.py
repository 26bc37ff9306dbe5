"""A simulated tape, tables that fit it, and compatible mode as plainly as NumPy can say it."""

import numpy as np

HAMMING = list(bytes.fromhex("1502495E6473382FD0C78C9BA1B6FDEA"))
PARITY = [byte for byte in range(256) if byte.bit_count() % 2]
CODES = {"hamming": HAMMING, "parity": PARITY, "full": list(range(256))}
WINDOW = (7, 17)
TEMPLATE = np.array(
    list(
        bytes.fromhex(
            "7676777879797979797877777676757576767778797a7a7a7a79787776767575"
            "75757677787879797a7a7a7a79797979787877767473716e6c696867686b7077"
            "8089939da6aeb3b7b8b7b5b2afaba8a6a4a3a2a09f9c99938d857c7268605852"
            "4e4d4f535a636c767f868c9092918d8880776e645b534c45413d3b393939393a"
        )
    ),
    float,
)


def bits_of(values):
    return np.unpackbits(np.array(values, np.uint8), axis=-1, bitorder="little")


def make_table(code):
    """Each legal byte between each pair of neighbouring bits, blurred."""
    rows = [[0x80 * (i & 1), byte, i >> 1] for byte in CODES[code] for i in range(4)]
    levels = [np.convolve(bits, [35, 185, 35], "same") for bits in bits_of(rows)]
    return np.array(levels), np.array(rows)[:, 1]


def codes_of(magazine, row, designation):
    """For bytes 2 to 41."""
    if row == 0:
        return 8 * ["hamming"] + 32 * ["parity"]
    if row <= 25:
        return 40 * ["parity"]
    if row == 27 and designation < 4:
        return 38 * ["hamming"] + 2 * ["full"]
    if (magazine, row) == (0, 30):
        return (
            7 * ["hamming"]
            + 13 * ["hamming" if designation in (2, 3) else "full"]
            + 20 * ["parity"]
        )
    return ["hamming"] + 39 * ["full"]


def make_capture(random, count):
    """bt8x8 lines, of which every seventh is blank."""
    lines = np.full((count, 2048), 35.0)
    blur = np.exp(-(np.arange(-8, 9) ** 2) / 14)
    for i in [i for i in range(count) if i % 7 != 6]:
        magazine, row, designation = i % 2, random.choice([0, 5, 24, 26, 27, 30]), i % 5
        packet = [HAMMING[magazine + row % 2 * 8], HAMMING[row // 2]]
        text = {
            "parity": [0x20, 0xE5, 0xF4, 0x61],
            "full": [0x20, 0x21, 0x65, 0xF4],
            "hamming": HAMMING,
        }
        packet += [random.choice(text[code]) for code in codes_of(magazine, row, designation)]
        packet[2] = HAMMING[designation] if row > 25 else packet[2]
        bit = np.floor((np.arange(2048) - random.uniform(85, 110)) * 6937500 / 35468950).astype(int)
        sent = np.append(bits_of([0x55, 0x55, 0x27, *packet]), 0)[
            np.where(bit < 0, 360, bit.clip(0, 360))
        ]
        lines[i] += 170 * np.convolve(sent, blur / blur.sum(), "same")
    return (lines + random.normal(0, 6, lines.shape)).clip(0, 255).astype(np.uint8)


def smoothed(values):
    weights = np.exp(-(np.arange(-16, 17) ** 2) / 32)
    return np.convolve(np.pad(values, 16, "symmetric"), weights / weights.sum(), "valid")


def scaled(values):
    return 255 * (values - values.min()) / (np.ptp(values) or 1)


def levels_of(line):
    """None if the line holds no teletext."""
    spectrum = np.fft.rfft(line.astype(float), 2224)
    spectrum[-1] /= 2
    r = np.pad(np.fft.irfft(spectrum, 3480)[:3205] * 3480 / 2224, (0, 64), "edge")
    start_range, floor = smoothed(r[93:204]), smoothed(r[:93]).max()
    magnitudes = scaled(smoothed(abs(np.fft.fft(np.diff(r[:3200]))[:256])))
    harmonics = sum(magnitudes[first : first + 7].sum() for first in (47, 97, 147, 197))
    if start_range.max() < max(64, floor + 16) or floor > 80 or harmonics <= 1000:
        return None

    def bits(t, count):
        return r[t : t + 8 * count].reshape(-1, 8).mean(axis=1)

    edge = 93 + np.gradient(np.maximum.accumulate(start_range)).argmax()
    framing = max(
        range(edge - 30, edge + 20), key=lambda t: (bits(t, 21)[15:] @ [-1, 1, 1, 1, -1, -1], t)
    )
    start = min(
        range(framing - 4, framing + 4),
        key=lambda t: (np.gradient(r[t + 64 : t + 192] - TEMPLATE) ** 2).sum(),
    )
    return scaled(bits(start, 368))


def decode(line, tables):
    levels = levels_of(line)
    if levels is None:
        return bytes(42)

    def byte(j, code):
        patterns, labels = tables[code]
        errors = (patterns - levels[16 + 8 * j : 40 + 8 * j])[:, slice(*WINDOW)]
        return int(labels[(errors**2).sum(axis=1).argmin()])

    low, high, designation = (HAMMING.index(byte(j, "hamming")) for j in range(3))
    codes = 2 * ["hamming"] + codes_of(low % 8, low // 8 + 2 * high, designation)
    return bytes(byte(j, code) for j, code in enumerate(codes))
