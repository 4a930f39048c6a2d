// Joins files into one zip file, which the service reads as it would read a folder of them.

const MOST_FILES = 0xffff;
const MOST_BYTES = 2 ** 30; // the service takes no more
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

async function crc32(file) {
  const reader = file.stream().getReader();
  let crc = -1;
  for (let bytes; (bytes = (await reader.read()).value);) {
    for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  }
  return ~crc;
}

// Numbers of two and of four bytes, lowest byte first.
const short = (number) => [number & 255, (number >>> 8) & 255];
const long = (number) => [...short(number), ...short(number >>> 16)];
const bytes = (...fields) => Uint8Array.from(fields.flat());

const [ENTRY, LISTING, END] = [0x04034b50, 0x02014b50, 0x06054b50].map(long);
const [VERSION, NAMES_IN_UTF8, UNCOMPRESSED] = [20, 0x800, 0].map(short);
const NEW_YEAR_1980 = long(0x210000);

// Nothing is compressed, so the zip file only refers to the files, and holds no copy in memory.
export async function zipped(files) {
  if (files.length > MOST_FILES || files.reduce((sum, file) => sum + file.size, 0) > MOST_BYTES) {
    throw new Error("One upload can hold 1 GiB, in up to 65,535 files. Upload them in parts.");
  }
  const [entries, listings] = [[], []];
  let offset = 0;
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const sizes = [long(file.size), long(file.size), short(name.length), short(0)].flat();
    const about = [VERSION, NAMES_IN_UTF8, UNCOMPRESSED, NEW_YEAR_1980, long(await crc32(file)), sizes].flat();
    const entry = new Blob([bytes(ENTRY, about), name, file]);
    entries.push(entry);
    listings.push(bytes(LISTING, VERSION, about, Array(10).fill(0), long(offset)), name);
    offset += entry.size;
  }
  const [listing, count] = [new Blob(listings), short(files.length)];
  return new Blob([...entries, listing, bytes(END, long(0), count, count, long(listing.size), long(offset), short(0))]);
}
