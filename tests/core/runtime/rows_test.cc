#include "core/runtime/order/rows.h"

#include <random>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

namespace feedline {
namespace {

TEST(Rows, KeepDataAliveForJustAsLongAsARefPointsToIt) {
  std::mt19937 random(1);
  for (const size_t blocks : {1, 3, 500}) {
    std::vector<std::weak_ptr<RowData>> all;
    Rows rows(1);
    for (size_t i = 0; i < blocks; ++i) {
      const auto data = std::make_shared<RowData>();
      all.push_back(data);
      rows.AddRange(data, 10, 40, 2);
      rows.Add({nullptr, 7});
    }
    EXPECT_EQ(rows.view()[39].index, 88);
    const std::span<Ref> refs = rows.refs(0, rows.size());
    std::shuffle(refs.begin(), refs.end(), random);

    Rows kept(1);
    kept.CopyIn(rows.view().Range(0, rows.size() / 20));
    kept.CopyIn(rows.view().Range(0, 20));
    rows.Clear();
    kept.DropFront(0);
    kept.DropFront(3);
    for (const std::weak_ptr<RowData>& weak : all) {
      const std::shared_ptr<RowData> data = weak.lock();
      const int64_t count = std::ranges::count_if(kept.refs(0, kept.size()), [&](const Ref& ref) {
        return data != nullptr && ref.data.get() == data.get();
      });
      ASSERT_EQ(data != nullptr, count > 0);
      ASSERT_EQ(data != nullptr ? data->pointers() : 0, count);
    }
    kept = Rows(1);
    EXPECT_TRUE(std::ranges::all_of(all, &std::weak_ptr<RowData>::expired));
  }
}

TEST(Rows, ThreadsMayTakeAndDropTheOnlyRefsAtOnce) {
  for (int trial = 0; trial < 50; ++trial) {
    auto data = std::make_shared<RowData>();
    const std::weak_ptr<RowData> weak = data;
    std::vector<Ref> last(3);
    std::vector<std::thread> threads;
    threads.reserve(last.size());
    for (Ref& ref : last) {
      threads.emplace_back([data, &ref] {
        for (int i = 0; i < 500; ++i) Rows(1).AddRange(data, 0, 20);
        ref.data = data;
      });
    }
    data = nullptr;
    for (std::thread& thread : threads) thread.join();
    ASSERT_FALSE(weak.expired());
    last.clear();
    ASSERT_TRUE(weak.expired());
  }
}

}  // namespace
}  // namespace feedline
