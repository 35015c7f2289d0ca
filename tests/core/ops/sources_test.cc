#include "tests/core/ops/cases.h"

namespace feedline::harness {
namespace {

FL_OPERATOR_CASE(range, CountsBySteps, R"(nodes { range { start: 2 stop: 11 step: 3 } })",
                 Numbers(2, 11, 3));
FL_OPERATOR_CASE(
    tensors, GivesSlices,
    R"(nodes { tensors { slices: true leaves { dense { shape: [3, 2] ints: [0, 1, 2, 3, 4, 5] } } } })",
    {"[0,1]", "[2,3]", "[4,5]"});
FL_OPERATOR_CASE(
    random, DrawsWords,
    "nodes { random { seed: 1 rerandomize_each_iteration: true } } nodes { take { count: 5 } }",
    testing::SizeIs(5));

FL_OPERATOR_CASE(tfrecord, ReadsTwoFiles, R"(nodes { tfrecord { files: "*.tfrecord" } })",
                 Numbers(0, 5));
FL_OPERATOR_CASE(text_lines, ReadsTwoFiles, R"(nodes { text_lines { files: "*.txt" } })",
                 Numbers(0, 5));
FL_OPERATOR_CASE(csv, ReadsTwoFiles, R"(nodes { csv { files: "*.csv" } })", Numbers(0, 5));
FL_OPERATOR_CASE(jsonl, ReadsTwoFiles, R"(nodes { jsonl { files: "*.jsonl" } })", Numbers(0, 5));
FL_OPERATOR_CASE(array, ReadsTwoFiles, R"(nodes { array { files: "*.npy" } })", Numbers(0, 5));
FL_OPERATOR_CASE(parquet, ReadsTwoFiles, R"(nodes { parquet { files: "*.parquet" } })",
                 Numbers(0, 5));
FL_OPERATOR_CASE(arrow, ReadsTwoFiles, R"(nodes { arrow { files: "*.arrow" } })", Numbers(0, 5));
FL_OPERATOR_CASE(fixed_length_records, ReadsTwoFiles,
                 R"(nodes { fixed_length_records { files: "*.txt" record_bytes: 2 } })",
                 {"0\n", "1\n", "2\n", "3\n", "4\n"});
FL_OPERATOR_CASE(token_file, NeverSpansTwoFiles,
                 R"(nodes { token_file { files: "*.npy" length: 2 stride: 1 } })",
                 {"[0,1]", "[1,2]", "[3,4]"});
FL_OPERATOR_CASE(megatron, GivesSequences,
                 R"(nodes { megatron { files: "shards/int32.bin" } } nodes { take { count: 4 } })",
                 {"[]", "[100,101]", "[200,201,202,203]", "[300]"});
FL_OPERATOR_CASE(mds, ReadsTwoShards,
                 R"(nodes { mds { files: "shards/zstd/index.json" columns: "small" } })",
                 Numbers(0, 14));
FL_OPERATOR_CASE(webdataset, ReadsACompressedShard, R"(nodes { webdataset { files: "0.tar.gz" } })",
                 {"k0 0", "k1 1", "k2 2"});

FL_OPERATOR_CASE(list_files, GivesPaths, R"(nodes { list_files { files: "*.txt" } })",
                 {"0.txt", "1.txt"});
FL_OPERATOR_CASE(files, GivesWholeFiles, R"(nodes { files { files: "classes/cat/*" } })",
                 {"0 classes/cat/a.txt", "1 classes/cat/b.txt"});
FL_OPERATOR_CASE(image_folder, LabelsByFolder,
                 R"(nodes { image_folder { directory: "classes" extensions: "txt" } })",
                 {"0 0 classes/cat/a.txt", "1 0 classes/cat/b.txt", "2 1 classes/dog/c.txt"});
FL_OPERATOR_CASE(coco, JoinsImagesAndCaptions,
                 R"(nodes { coco { images: "classes" annotations: "captions.json" } })",
                 {"2 [a] 3 classes/dog/c.txt", "0 [b,c] 5 classes/cat/a.txt",
                  "1 [] 8 classes/cat/b.txt"});

}  // namespace
}  // namespace feedline::harness
